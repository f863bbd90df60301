// The float steps of RMS norm and layer norm.
//
// A sum over a row takes each span of 256 by itself: 32 runs of eight are summed in index order,
// then run i + 16 is added to run i, then i + 8, and so on. The spans are added in index order.
#pragma once

#include "kernels/math/narrow.h"
#include "kernels/ops.h"

namespace assay {

constexpr int kRun = 8;

struct PlainSum {
  ASSAY_PORTABLE float operator()(float sum, float x) const { return sum + x; }
};

struct SquaresAround {
  float mean;

  ASSAY_PORTABLE float operator()(float sum, float x) const {
    return fmaf(x - mean, x - mean, sum);
  }
};

struct RowStatistics {
  float mean = 0;
  float inverse_deviation = 1;  // Zero or NaN if the row or its squares are not finite.

  ASSAY_PORTABLE bool finite() const { return inverse_deviation > 0; }

  // A missing bias is zero.
  ASSAY_PORTABLE float Normalize(float x, float weight, float bias) const {
    return fmaf((x - mean) * inverse_deviation, weight, bias);
  }
};

// `sum_row(step)` folds the row with `step` in the order given above.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename SumRow>
ASSAY_PORTABLE RowStatistics MeasureRow(const Norm& norm, int length, SumRow sum_row) {
  const auto count = static_cast<float>(length);
  const float mean = norm.centered ? sum_row(PlainSum{}) / count : 0.0F;
  return {mean, 1 / sqrtf(sum_row(SquaresAround{mean}) / count + norm.epsilon)};
}

}  // namespace assay
