// Rounding to integers and to float16, in plain arithmetic so that no machine differs.
#if defined(ASSAY_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_ROUNDING_INL_H
#undef ASSAY_ROUNDING_INL_H
#else
#define ASSAY_ROUNDING_INL_H
#endif

#include "kernels/encode/lanes-inl.h"
#include "kernels/encode/limits.h"

ASSAY_LANES_BEGIN

// a / b, or zero where b is too small to mean anything.
ASSAY_LANES_FN Floats Ratio(Floats a, Floats b) { return IfLess(1e-30F, Abs(b), a / b, 0.0F); }

ASSAY_LANES_FN Words ClampSigned(Words a, int32_t lowest, int32_t highest) {
  return MinSigned(MaxSigned(a, static_cast<uint32_t>(lowest)), static_cast<uint32_t>(highest));
}

// 0, 1, -1, 2, -2 and so on.
ASSAY_LANES_FN int ZigZag(int i) { return i % 2 == 1 ? (i + 1) / 2 : -i / 2; }

// Adding this rounds to an integer, ties to even, and leaves it in the low bits of the sum. Such a
// sum is a "lifted" integer. Clamping it as bits keeps the multiply-add units free.
inline constexpr float kLift = 0x1.8p23F;
inline constexpr int32_t kLiftBits = 0x4b400000;

ASSAY_LANES_FN Floats ClampLifted(Floats lifted, int lowest, int highest) {
  return FromBits(ClampSigned(ToBits(lifted), kLiftBits + lowest, kLiftBits + highest));
}

// Byte k is the integer lifted[k] plus `bias`, which must come to 0 to 255.
ASSAY_LANES_FN Words LiftedToBytes(const Floats (&lifted)[4], int bias) {
  Words word = static_cast<uint32_t>(bias - kLiftBits) * 0x01010101U;
  for (int k = 0; k < 4; ++k) word = word + ShiftLeft(ToBits(lifted[k]), 8 * k);
  return word;
}

// Just under half the smallest float16: it makes a tiny value round up, unless it is exact.
inline constexpr float kSubnormalNudge = 0x1.fp-26F;

// The power of two whose last place, as a float, is that of `magnitude` as a float16.
ASSAY_LANES_FN Floats HalfRounder(Floats magnitude) {
  return Max(FromBits(ToBits(magnitude) & 0x7f800000U), 0x1p-14F) * 0x1p13F;
}

// The nearest finite float16 value.
ASSAY_LANES_FN Floats RoundToHalf(Floats value) {
  const Floats magnitude = Min(Abs(value), kLargestHalf);
  const Floats rounder = HalfRounder(magnitude);
  const Floats rounded = (magnitude + rounder) - rounder;
  return IfLess(value, 0.0F, 0.0F - rounded, rounded);
}

// `value` must come from RoundToHalf(). Zero has no sign.
ASSAY_LANES_FN Words HalfBits(Floats value) {
  const Floats rounder = HalfRounder(Abs(value));
  const Words steps = ToBits(Abs(value) + rounder) - ToBits(rounder);
  const Words binade = ShiftRight(ToBits(rounder) - ToBits(Floats(0.5F)), 13);
  return binade + steps + ShiftRight(ToBits(IfLess(value, 0.0F, -0.0F, 0.0F)), 16);
}

ASSAY_LANES_END

#endif
