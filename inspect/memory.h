// The memory that a model's weights and key-value cache take.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/index.h"
#include "inspect/table.h"

namespace assay {

// For one sequence of `context` tokens. Zero stands for the context that the model was trained to.
absl::StatusOr<std::vector<Table>> MemoryReport(const GgufIndex& model, int64_t context);

}  // namespace assay
