// How a group of activations becomes integers that share one float step.
#pragma once

#include <cstdint>

#include "kernels/math/narrow.h"

namespace assay {

// A smaller peak counts as this one, which keeps all products of steps normal.
constexpr float kMinPeak = 0x1p-40F;
// A larger peak is a fault, like infinity and NaN.
constexpr float kMaxPeak = 0x1p60F;

// A value is close to step * (high + low / 256).
struct Limbs {
  int8_t high;
  int8_t low;
};

class Rounder {
 public:
  // `peak_bits` is the largest MagnitudeBits() in the group.
  ASSAY_PORTABLE explicit Rounder(uint32_t peak_bits) : in_range_(peak_bits <= ToBits(kMaxPeak)) {
    const float peak = in_range_ ? Larger(FromBits(peak_bits), kMinPeak) : kMaxPeak;
    // With two bits to spare kIntegerBias * step is exact, so one fma can both convert a biased
    // integer sum and scale it.
    step_ = FromBits(ToBits(peak * (1.0F / 127)) & ~3U);
    inverse_ = 1 / step_;
  }

  ASSAY_PORTABLE bool in_range() const { return in_range_; }
  ASSAY_PORTABLE float step() const { return step_; }

  // From -127 to 127.
  ASSAY_PORTABLE int8_t ToByte(float x) const {
    return static_cast<int8_t>(RoundProduct(x, inverse_));
  }

  // `high` is from -127 to 127.
  ASSAY_PORTABLE Limbs ToLimbs(float x) const {
    const int32_t fine = RoundProduct(x, inverse_ * 256);
    return {static_cast<int8_t>((static_cast<uint32_t>(fine) + 128) >> 8),
            static_cast<int8_t>(fine)};
  }

 private:
  bool in_range_;
  float step_ = 0;
  float inverse_ = 0;
};

}  // namespace assay
