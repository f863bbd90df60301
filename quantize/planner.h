// Turns a recipe into a checked plan for one model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "pipeline/plan.h"
#include "quantize/recipe.h"

namespace assay {

// Why a tensor has its type.
struct Reason {
  Roles roles = 0;
  std::string rule;
  TensorType wanted = TensorType::kF32;  // Not the planned type if its blocks do not fit the rows.
};

struct ExplainedPlan {
  Plan plan;
  std::vector<Reason> reasons;  // One for each of the plan's tensors.
};

struct PlannerOptions {
  bool allow_requantize = false;
};

// A rule of the recipe that decides no tensor's type is an error.
absl::StatusOr<ExplainedPlan> MakePlan(const ModelSource& source, const Recipe& recipe,
                                       const PlannerOptions& options = {});

}  // namespace assay
