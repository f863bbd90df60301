#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "quantize/recipe.h"
#include "quantize/survey.h"

namespace assay {

// Applies one rule of a recipe to a model, and remembers whether it was of any use.
class RuleMatcher {
 public:
  RuleMatcher(const RecipeRule& rule, int64_t layers) : rule_(rule), layers_(layers) {}

  absl::Status CheckLayers() const;

  // Sets `choice`, unless an earlier rule has. `stored` is the tensor's type in the source.
  absl::Status Apply(const SurveyedTensor& tensor, TensorType stored,
                     std::optional<TypeChoice>& choice);

  // A rule that decided nothing is an error or a warning, as its duty says.
  absl::Status CheckUsed(std::vector<std::string>& warnings) const;

 private:
  absl::Status Error(absl::string_view text) const;

  const RecipeRule& rule_;
  int64_t layers_;
  bool matched_ = false;
  bool won_ = false;
};

}  // namespace assay
