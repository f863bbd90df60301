#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "quantize/calibrate/metric.h"
#include "quantize/calibrate/row_encoder.h"

namespace assay::calibrate {

// Rows of one matrix that are to become one type.
struct RoundingJob {
  size_t tensor = 0;
  TensorType type = TensorType::kF32;
  MixCodebooks codebooks;
  std::span<const RowRun> runs;
  std::byte* out = nullptr;  // The whole tensor's bytes. Without them, only the error is wanted.
};

Layout LayoutOf(TensorType type);

// Rounds each row so that its outputs come nearest to the original model's. Gives the sum of the
// squared errors that this adds to them, if the job has no `out`.
absl::StatusOr<double> RoundWithFeedback(const Workplace& place, const RoundingJob& job,
                                         const Moments& moments, const Metric& metric, bool refits);

// As the pipeline does. Gives the squared errors of the weights, times any importances.
absl::StatusOr<double> RoundPlainly(const Workplace& place, const RoundingJob& job,
                                    std::span<const float> importances);

}  // namespace assay::calibrate
