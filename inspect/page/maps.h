// Grids of a model's matrices, with a row for each layer and a column for each role.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "gguf/index.h"
#include "inspect/moments.h"

namespace assay {

// Each gives HTML, with a legend.
std::string TypeMap(const GgufIndex& model);

// `errors` has an entry for each tensor, which is empty if it could not be compared. An identical
// tensor has sums of zero.
std::string ErrorMap(const GgufIndex& model, std::span<const std::optional<ErrorSums>> errors);

}  // namespace assay
