// The lanes of lanes-inl.h, one wide.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/blocks/floats.h"
#include "kernels/portable.h"

#define ASSAY_LANES_BEGIN namespace assay::single_lane {
#define ASSAY_LANES_END }
#ifdef __CUDACC__
#define ASSAY_LANES_FN __device__ __forceinline__
#define ASSAY_LANES_OUTLINED __device__ __noinline__
#define ASSAY_UNROLL _Pragma("unroll")
#else
#define ASSAY_LANES_FN inline
#define ASSAY_LANES_OUTLINED __attribute__((noinline))
#define ASSAY_UNROLL
#endif

namespace assay::single_lane {

inline constexpr int kLanes = 1;

using Floats = float;
using Words = uint32_t;

ASSAY_LANES_FN Floats MulAdd(Floats a, Floats b, Floats c) { return fmaf(a, b, c); }
ASSAY_LANES_FN Floats Min(Floats a, Floats b) { return a < b ? a : b; }
ASSAY_LANES_FN Floats Max(Floats a, Floats b) { return a > b ? a : b; }
ASSAY_LANES_FN Floats Abs(Floats a) { return fabsf(a); }

ASSAY_LANES_FN Floats IfLess(Floats a, Floats b, Floats yes, Floats no) { return a < b ? yes : no; }
ASSAY_LANES_FN bool AllLess(Floats a, Floats b) { return a < b; }

ASSAY_LANES_FN Words MinSigned(Words a, Words b) {
  return static_cast<int32_t>(a) < static_cast<int32_t>(b) ? a : b;
}
ASSAY_LANES_FN Words MaxSigned(Words a, Words b) {
  return static_cast<int32_t>(a) > static_cast<int32_t>(b) ? a : b;
}
ASSAY_LANES_FN Words ShiftLeft(Words a, int bits) { return a << bits; }
ASSAY_LANES_FN Words ShiftRight(Words a, int bits) { return a >> bits; }

// The level is the lowest byte of `level`, and is below 16.
ASSAY_LANES_FN Floats LookUp(const Codebook& codebook, Words level) {
  return static_cast<float>(codebook[static_cast<int>(level & 15)]);
}

// out[i] is weight i of each lane's run. The runs start `stride` weights apart.
template <typename Source, int kCount>
ASSAY_LANES_FN void LoadLanes(const Source* first, int /*stride*/, Floats (&out)[kCount]) {
  for (int i = 0; i < kCount; ++i) out[i] = first[i].Value();
}

// Each lane's words, in order, are the bytes of its struct.
template <typename Struct, int kCount>
ASSAY_LANES_FN void StoreLanes(const Words (&words)[kCount], Struct (&out)[kLanes]) {
  memcpy(out, words, sizeof(words));
}

}  // namespace assay::single_lane
