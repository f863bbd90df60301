// Float32 functions that give the same bits on the host and the GPU. They have no branches, so
// loops over them vectorize.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable.h"

namespace assay {

constexpr float kLog2E = 1.44269504F;
constexpr float kInfinity = __builtin_inff();

// Adding this rounds a number below 2^22 to an integer, ties to even, and leaves that integer in
// the low bits of the sum.
constexpr float kIntegerBias = 0x1.8p23F;

// These give `b` if `a` is NaN. No result may depend on which of two zeros they return.
ASSAY_PORTABLE float Larger(float a, float b) {
#ifdef __CUDA_ARCH__
  return fmaxf(a, b);
#else
  return a > b ? a : b;
#endif
}

ASSAY_PORTABLE float Smaller(float a, float b) {
#ifdef __CUDA_ARCH__
  return fminf(a, b);
#else
  return a < b ? a : b;
#endif
}

// The bits of |x|. They order like the numbers, with NaN above infinity.
ASSAY_PORTABLE uint32_t MagnitudeBits(float x) { return ToBits(x) & 0x7fffffff; }

ASSAY_PORTABLE bool IsFinite(float x) { return MagnitudeBits(x) < ToBits(kInfinity); }

// Orders like the numbers, with the two zeros equal.
ASSAY_PORTABLE uint32_t OrderedBits(float x) {
  const uint32_t bits = ToBits(x + 0.0F);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000;
}

// The largest rank has the largest value, and among equal values the lowest index.
ASSAY_PORTABLE uint64_t Rank(float value, int index) {
  return uint64_t{OrderedBits(value)} << 32 | ~static_cast<uint32_t>(index);
}

ASSAY_PORTABLE int32_t IndexOfRank(uint64_t rank) { return static_cast<int32_t>(~rank); }

// The low 22 bits are those of RoundProduct().
ASSAY_PORTABLE uint32_t BiasedProduct(float a, float b) { return ToBits(fmaf(a, b, kIntegerBias)); }

// The integer nearest to the exact product, ties to even. The product must be below 2^22.
ASSAY_PORTABLE int32_t RoundProduct(float a, float b) {
  return static_cast<int32_t>(BiasedProduct(a, b) - ToBits(kIntegerBias));
}

// 2^x, given a polynomial for 2^f on [-1/2, 1/2]. For x from -127 to 127.
template <typename Polynomial>
ASSAY_PORTABLE float Exp2From(float x) {
  const float biased = x + kIntegerBias;
  const float fraction = x - (biased - kIntegerBias);
  return FromBits(ToBits(Polynomial::At(fraction)) + (ToBits(biased) << 23));
}

// Minimax fits with the value 1 at zero. Relative errors: 1e-4 and 1e-7.
struct Exp2Cubic {
  static ASSAY_PORTABLE float At(float f) {
    return fmaf(fmaf(fmaf(0.0550089329F, f, 0.242210984F), f, 0.693282902F), f, 1.0F);
  }
};

struct Exp2Quintic {
  static ASSAY_PORTABLE float At(float f) {
    const float top = fmaf(fmaf(0.00132647273F, f, 0.00967151299F), f, 0.0555073358F);
    return fmaf(fmaf(fmaf(top, f, 0.240222424F), f, 0.693147004F), f, 1.0F);
  }
};

// 2^x with x clamped to [-120, 120].
ASSAY_PORTABLE float Exp2(float x) {
  return Exp2From<Exp2Quintic>(Smaller(Larger(x, -120.0F), 120.0F));
}

ASSAY_PORTABLE float Exp(float x) { return Exp2(x * kLog2E); }

ASSAY_PORTABLE float Sigmoid(float x) { return 1 / (1 + Exp(-x)); }

// log(1 + e^x), by the series of 2 atanh(z) for z up to a third.
ASSAY_PORTABLE float Softplus(float x) {
  const float small = Exp(-fabsf(x));
  const float z = small / (2 + small);
  float series = 2.0F / 15;
  for (int n = 13; n > 0; n -= 2) series = fmaf(series, z * z, 2.0F / static_cast<float>(n));
  return fmaf(series, z, Larger(x, 0.0F));
}

// 2^x for x below 1, finer than a float16 and exactly zero from -127 down.
ASSAY_PORTABLE float CoarseExp2(float x) { return Exp2From<Exp2Cubic>(Larger(x, -127.0F)); }

// 2^n for a whole n of at most zero, and zero from -127 down.
ASSAY_PORTABLE float PowerOfTwo(float n) {
  return FromBits(ToBits(Larger(n, -127.0F) + (kIntegerBias + 127)) << 23);
}

}  // namespace assay
