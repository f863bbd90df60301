// llama-quantize's flags that choose types, as rules of a recipe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "quantize/recipe.h"

namespace assay {

struct TypeFlags {
  struct TensorTypes {
    std::string value;  // PATTERN=TYPE, or the path of a file of them.
    bool is_file = false;
  };

  bool leave_output = false;
  std::optional<std::string> embedding_type, output_type;
  std::vector<TensorTypes> tensor_types;  // In the order of the command line.
};

// The strongest come first.
absl::StatusOr<std::vector<RecipeRule>> RulesOf(const TypeFlags& flags);

}  // namespace assay
