// Reads a run from each lane's block, `offset` weights into it. Blocks are `stride` weights long.
#if defined(ASSAY_LOAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_LOAD_INL_H
#undef ASSAY_LOAD_INL_H
#else
#define ASSAY_LOAD_INL_H
#endif

#include "kernels/encode/job.h"
#include "kernels/encode/lanes-inl.h"
#include "kernels/encode/limits.h"

ASSAY_LANES_BEGIN

template <int kCount>
ASSAY_LANES_FN void LoadWeights(const TileInput& tile, int offset, int stride,
                                Floats (&out)[kCount]) {
  if (tile.type == TensorType::kBF16) {
    LoadLanes(static_cast<const BlockBF16*>(tile.weights) + offset, stride, out);
  } else if (tile.type == TensorType::kF16) {
    LoadLanes(static_cast<const BlockF16*>(tile.weights) + offset, stride, out);
  } else {
    LoadLanes(static_cast<const BlockF32*>(tile.weights) + offset, stride, out);
  }
}

template <int kCount>
ASSAY_LANES_FN void LoadImportances(const TileInput& tile, int offset, int stride,
                                    Floats (&out)[kCount]) {
  LoadLanes(reinterpret_cast<const BlockF32*>(tile.importances) + offset, stride, out);
}

// As integers, magnitudes keep their order, and NaN is the largest.
template <int kCount>
ASSAY_LANES_FN Words PeakBits(const Floats (&weights)[kCount]) {
  Words peak = 0U;
  ASSAY_UNROLL
  for (const Floats& weight : weights) peak = MaxSigned(peak, ToBits(Abs(weight)));
  return peak;
}

template <typename Block>
ASSAY_LANES_FN bool HoldsPeak(Words peak) {
  constexpr float kLargestWeight = LimitsOf<Block>().largest_weight;
  return AllLess(FromBits(peak), FromBits(ToBits(kLargestWeight) + 1));
}

ASSAY_LANES_END

#endif
