// The two 16-bit float formats, as their bit patterns.
#pragma once

#include <cstdint>

#include "kernels/portable.h"

namespace assay {

ASSAY_PORTABLE float HalfToFloat(uint16_t half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
#else
  const uint32_t sign = uint32_t{half & 0x8000U} << 16;
  const uint32_t magnitude = half & 0x7fffU;
  const uint32_t subnormal = ToBits(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const uint32_t rebias = magnitude >= 0x7c00 ? 224U << 23 : 112U << 23;
  return FromBits(sign | (magnitude < 0x400 ? subnormal : (magnitude << 13) + rebias));
#endif
}

// Rounds to nearest, ties to even. Too large a value becomes infinity.
ASSAY_PORTABLE uint16_t FloatToHalf(float value) {
  const uint32_t sign = ToBits(value) >> 16 & 0x8000;
  const uint32_t magnitude = ToBits(value) & 0x7fffffff;
  if (magnitude >= ToBits(0x1p16F)) return sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00);
  // Near one half, a float's last place is that of a subnormal half.
  if (magnitude < ToBits(0x1p-14F)) return sign | (ToBits(FromBits(magnitude) + 0.5F) & 0x7ff);
  return sign | (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

ASSAY_PORTABLE float BrainToFloat(uint16_t brain) { return FromBits(uint32_t{brain} << 16); }

// Rounds to nearest, ties to even.
ASSAY_PORTABLE uint16_t FloatToBrain(float value) {
  const uint32_t bits = ToBits(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace assay
