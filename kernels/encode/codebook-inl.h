// Rounds weights to the codebook of IQ4_NL and IQ4_XS.
#if defined(ASSAY_CODEBOOK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CODEBOOK_INL_H
#undef ASSAY_CODEBOOK_INL_H
#else
#define ASSAY_CODEBOOK_INL_H
#endif

#include "kernels/blocks/codebook_blocks.h"
#include "kernels/encode/rounding-inl.h"

ASSAY_LANES_BEGIN

// A smooth curve through the codebook, from value to level. It passes within an eighth of a level
// of every boundary between two entries.
ASSAY_LANES_FN Floats CodebookPlace(Floats weight, Floats slope) {
  const Floats bend = slope * Abs(slope) * -2.367e-4F;
  return MulAdd(weight, MulAdd(Abs(weight), bend, slope * 0.09022F), 7.879F);
}

ASSAY_LANES_FN Floats CodebookValue(Floats lifted_level) {
  constexpr Codebook kCodebook = kIQ4Codebook;
  return LookUp(kCodebook, ToBits(lifted_level));
}

// The entry nearest to weight * slope or, close to a boundary, its neighbour: enough for a trial.
ASSAY_LANES_FN Floats RoughCodebookValue(Floats weight, Floats slope) {
  return CodebookValue(ClampLifted(CodebookPlace(weight, slope) + kLift, 0, 15));
}

// The level of the nearest entry, lifted.
ASSAY_LANES_FN Floats NearestCodebookLevel(Floats value) {
  // Further out, the curve turns back.
  const Floats place = CodebookPlace(Max(Min(value, 128.0F), -128.0F), 1.0F);
  const Floats below = ClampLifted(place - 0.5F + kLift, 0, 14);
  const Floats above = below + 1.0F;
  return IfLess(CodebookValue(below) + CodebookValue(above), value + value, above, below);
}

ASSAY_LANES_END

#endif
