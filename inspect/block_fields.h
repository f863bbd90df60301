#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/reader.h"
#include "inspect/table.h"

namespace assay {

// The scales and codes of one block, which is counted from the start of `row`.
absl::StatusOr<std::vector<Table>> BlockReport(const GgufReader& model, size_t tensor, int64_t row,
                                               int64_t block);

}  // namespace assay
