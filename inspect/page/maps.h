// Pictures of a model's matrices by layer and role, on one scale of colours.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "gguf/index.h"
#include "inspect/moments.h"

namespace assay {

// Each gives HTML. A map has a row for each layer and a column for each role.
std::string TypeMap(const GgufIndex& model);

// A bar for each role and each layer, as long as its bytes and divided by type.
std::string ByteBars(const GgufIndex& model);

// `errors` has an entry for each tensor, which is empty if it could not be compared. An identical
// tensor has sums of zero.
std::string ErrorMap(const GgufIndex& model, std::span<const std::optional<ErrorSums>> errors);

}  // namespace assay
