// Takes tensors from a donor, which is the same model in other types.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "edit/edit_plan.h"

namespace assay {

// A tensor is taken if it is named, or if it passes each of the other tests that is given.
struct SpliceChoice {
  std::vector<std::string> names;
  std::vector<std::string> layers;    // Ranges, as in recipes.
  std::vector<std::string> roles;     // These two pass if any of their items does.
  std::vector<std::string> patterns;  // Regular expressions.
  bool allow_other_model = false;     // Take a donor whose norms differ, such as a fine-tune.
};

// The base with the chosen tensors replaced. A choice that matches nothing is an error, and so is
// a donor that does not fit; all its faults are listed at once.
absl::StatusOr<EditPlan> PlanSplice(const GgufReader& base, const GgufReader& donor,
                                    const SpliceChoice& choice);

}  // namespace assay
