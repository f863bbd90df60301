// Code that compiles for both the host and the GPU, so that each formula is written once.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define ASSAY_PORTABLE __host__ __device__ __forceinline__
#else
#define ASSAY_PORTABLE inline __attribute__((always_inline))
#endif

namespace assay {

ASSAY_PORTABLE uint32_t ToBits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

ASSAY_PORTABLE float FromBits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

template <typename Int>
ASSAY_PORTABLE constexpr Int DivideUp(Int value, int divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename Int>
ASSAY_PORTABLE constexpr Int RoundUp(Int value, int multiple) {
  return DivideUp(value, multiple) * multiple;
}

}  // namespace assay
