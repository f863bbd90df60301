// The modes and levels of tensors of types 105 and 106.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/index.h"
#include "inspect/table.h"

namespace assay {

// "adaptive" or "fixed".
const char* ModeName(const MixCodebooks& codebooks);

// The stored levels of one codebook, whatever the mode.
std::vector<double> LevelsOf(TensorType type, const MixCodebooks& codebooks, int book);

Cell LevelsCell(const std::vector<double>& levels);

// "250 adaptive, 6 fixed" or "missing". Empty for another type.
std::string DescribeModes(const TensorInfo& tensor);

// Where the model's codebooks come from and who reads them. Empty if it needs none.
std::string DescribeTables(const GgufIndex& model);

// A row for each tensor, with its adaptive experts' mean levels.
Table TensorCodebooks(const GgufIndex& model);

// A row for each expert of these tensors. Other types are left out.
absl::StatusOr<Table> ExpertCodebooks(const GgufIndex& model, std::span<const size_t> tensors);

}  // namespace assay
