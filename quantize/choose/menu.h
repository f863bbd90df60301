// The types that each tensor of a plan may take.
#pragma once

#include <optional>
#include <vector>

#include "quantize/engines.h"
#include "quantize/planner.h"

namespace assay {

struct TypeLimits {
  std::vector<TensorType> types;  // Empty for all that llama.cpp has.
  std::optional<Engine> engine;
};

// Tensors whose types are chosen together: mostly one.
struct MenuItem {
  std::vector<size_t> tensors;                   // Their indices in the plan.
  std::vector<std::vector<TensorType>> options;  // Each has a type for each tensor.
};

// A tensor that a rule pins is in no item. Nor is one that none of the types fit, if it has a
// preset's type to keep; without a preset, such a tensor takes any type.
absl::StatusOr<std::vector<MenuItem>> MakeMenu(const ModelSource& source, const ExplainedPlan& plan,
                                               bool has_preset, const TypeLimits& limits);

}  // namespace assay
