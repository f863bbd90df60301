// Chooses the types that lose least within a size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "quantize/calibrate/calibration.h"
#include "quantize/choose/knapsack.h"
#include "quantize/choose/menu.h"

namespace assay {

// It has one of the two.
struct Target {
  std::optional<int64_t> file_bytes;
  std::optional<double> bits_per_weight;  // Over all tensors, without the header.
  TypeLimits limits;
};

struct Choice {
  ExplainedPlan plan;
  std::string recipe;  // Gives every tensor the same type again, by itself.
  double loss = 0;
};

// The recipe's rules pin tensors. The loss is the KL divergence that `calibration` predicts or,
// without one, the weights' error. A target that cannot be met is refused before any of that.
absl::StatusOr<Choice> ChooseTypes(const ModelSource& source, Recipe recipe,
                                   const PlannerOptions& planner, const Target& target,
                                   calibrate::Calibration* calibration,
                                   const PipelineOptions& pipeline);

}  // namespace assay
