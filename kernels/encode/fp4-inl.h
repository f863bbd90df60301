// MXFP4's scale is a power of two, so a block has only a few worth trying.
#if defined(ASSAY_FP4_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_FP4_INL_H
#undef ASSAY_FP4_INL_H
#else
#define ASSAY_FP4_INL_H
#endif

#include <cstddef>

#include "kernels/blocks/unpacked.h"
#include "kernels/encode/job.h"
#include "kernels/encode/load-inl.h"
#include "kernels/encode/rounding-inl.h"

ASSAY_LANES_BEGIN

class Fp4Search {
 public:
  using Unpacked = UnpackedSmallBlock;

  ASSAY_LANES_FN bool Run(const TileInput& tile, const Search& search, Unpacked (&out)[kLanes]) {
    LoadWeights(tile, 0, kSize, weights_);
    const Words peak = PeakBits(weights_);
    if (!HoldsPeak<BlockMXFP4>(peak)) return false;
    if (tile.importances != nullptr) LoadImportances(tile, 0, kSize, importances_);

    // The first trial puts the peak between 4 and 8. It is exact for weights that are MXFP4
    // already.
    const Words first = ShiftRight(peak, 23) - 2U;
    Words best = 0U;
    Floats least = 0x1p127F;
    for (int trial = 0; trial < search.free_trials; ++trial) {
      const Words exponent = ClampSigned(first + static_cast<uint32_t>(ZigZag(trial)), 0, 252);
      const Floats slope = SlopeOf(exponent);
      const Floats error = tile.importances != nullptr ? Error<true>(slope) : Error<false>(slope);
      const Floats step = SlopeOf(ClampSigned(first, 0, 252)) / slope;
      const Floats cost = error * step * step;
      best = ToBits(IfLess(cost, least, FromBits(exponent), FromBits(best)));
      least = Min(least, cost);
    }

    constexpr int kScale = offsetof(Unpacked, d) / 4;
    Words words[kScale + 1];
    const Floats slope = SlopeOf(best);
    ASSAY_UNROLL
    for (int i = 0; i < kSize; i += 4) {
      words[i / 4] = 0U;
      for (int k = 0; k < 4; ++k) {
        words[i / 4] = words[i / 4] + ShiftLeft(Level(weights_[i + k], slope), 8 * k);
      }
    }
    words[kScale] = best;
    StoreLanes(words, out);
    return true;
  }

 private:
  static constexpr int kSize = 32;

  // From weights to E2M1 floats: 2^(127 - exponent).
  static ASSAY_LANES_FN Floats SlopeOf(Words exponent) {
    return FromBits(ShiftLeft(254U - exponent, 23));
  }

  // The power of two whose last place is that of `magnitude` as an E2M1 float.
  static ASSAY_LANES_FN Floats Rounder(Floats magnitude) {
    return FromBits(MaxSigned(ToBits(magnitude) & 0x7f800000U, 127U << 23) + (22U << 23));
  }

  template <bool kWeighted>
  ASSAY_LANES_FN Floats Error(Floats slope) const {
    Floats sums[2] = {0.0F, 0.0F};  // Of even and of odd weights, in order.
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const Floats magnitude = Abs(weights_[i]) * slope;
      const Floats rounder = Rounder(magnitude);
      const Floats miss = Min((magnitude + rounder) - rounder, 6.0F) - magnitude;
      sums[i % 2] = MulAdd(kWeighted ? miss * importances_[i] : miss, miss, sums[i % 2]);
    }
    return sums[0] + sums[1];
  }

  static ASSAY_LANES_FN Words Level(Floats weight, Floats slope) {
    const Floats magnitude = Min(Abs(weight) * slope, 6.0F);
    const Floats rounder = Rounder(magnitude);
    const Words steps = ToBits(magnitude + rounder) - ToBits(rounder);
    const Words binade = ShiftRight(ToBits(rounder), 22) - 2U * (127 + 22);
    return binade + steps + (ShiftRight(ToBits(weight), 28) & 8U);
  }

  Floats weights_[kSize];
  Floats importances_[kSize];
};

ASSAY_LANES_END

#endif
