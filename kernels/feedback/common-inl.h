// What rounding a panel and refitting it share.
#if defined(ASSAY_FEEDBACK_COMMON_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_FEEDBACK_COMMON_INL_H
#undef ASSAY_FEEDBACK_COMMON_INL_H
#else
#define ASSAY_FEEDBACK_COMMON_INL_H
#endif

#include <cstring>

#include "kernels/encode/byte_scale-inl.h"
#include "kernels/feedback/panel.h"

ASSAY_LANES_BEGIN

// The lanes are rows `row` onwards of a tile.
ASSAY_LANES_FN Floats LoadRows(const Across& across, int row) {
  Floats lanes;
  std::memcpy(static_cast<void*>(&lanes), &across[row], sizeof(lanes));
  return lanes;
}

ASSAY_LANES_FN void StoreRows(Floats lanes, Across& across, int row) {
  std::memcpy(&across[row], &lanes, sizeof(lanes));
}

// The nearest unit that a block of this format can have.
ASSAY_LANES_FN Floats RoundToUnit(const GroupFormat& format, Floats unit) {
  if (!format.is_mix()) return RoundToHalf(unit);
  return RoundToByteScale(unit * (1 / format.byte_unit)) * format.byte_unit;
}

// out[j] += the sum over i of matrix[i][j] * in[i], in that order. `outputs` is a multiple of 8.
inline void AddProducts(const float* matrix, const Floats* in, int inputs, Floats* out,
                        int outputs) {
  for (int first = 0; first < outputs; first += 8) {
    Floats sums[8];
    ASSAY_UNROLL
    for (int j = 0; j < 8; ++j) sums[j] = out[first + j];
    for (int i = 0; i < inputs; ++i) {
      ASSAY_UNROLL
      for (int j = 0; j < 8; ++j)
        sums[j] = MulAdd(matrix[i * kPanelColumns + first + j], in[i], sums[j]);
    }
    ASSAY_UNROLL
    for (int j = 0; j < 8; ++j) out[first + j] = sums[j];
  }
}

ASSAY_LANES_END

#endif
