// Turns a recipe into a checked plan for one model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "pipeline/plan.h"
#include "quantize/importances.h"
#include "quantize/recipe.h"

namespace assay {

// Why a tensor has its type.
struct Reason {
  Roles roles = 0;
  std::string rule;
  TensorType wanted = TensorType::kF32;  // Not the planned type if its blocks do not fit the rows.
  bool from_imatrix = false;             // Its importances.
  bool pinned = false;                   // By a rule, and not by the preset.
};

struct ExplainedPlan {
  Plan plan;
  std::vector<Reason> reasons;  // One for each of the plan's tensors.
  std::vector<std::string> warnings;
};

struct PlannerOptions {
  bool allow_requantize = false;
  bool pure = false;        // The preset's base type, without its mix.
  bool keep_split = false;  // A part for each of the source's, which must be a GgufReader.
  std::vector<LayerRange> pruned_layers;
  std::vector<Metadata::Entry> key_overrides;
  std::optional<ChosenImatrix> imatrix;
  bool calibrated = false;  // It will find importances, so presets choose as with an imatrix.
};

// A rule of the recipe that decides no tensor's type is an error.
absl::StatusOr<ExplainedPlan> MakePlan(const ModelSource& source, const Recipe& recipe,
                                       PlannerOptions options = {});

}  // namespace assay
