#include "quantize/expert_entries.h"

#include <algorithm>

#include "base/status.h"
#include "gguf/mix_tensors.h"
#include "gguf/roles.h"
#include "pipeline/plan.h"

namespace assay {
namespace {

std::vector<std::string> EntryNames(const TensorInfo& tensor, Roles roles, int64_t expert) {
  const int matrix = roles == role::kExpertGate ? 1 : roles == role::kExpertDown ? 2 : 3;
  return {absl::StrCat(tensor.name, ".expert.", expert),
          absl::StrCat(tensor.name, ".expert_", expert),
          absl::StrCat("layers.", LayerOf(tensor.name).value_or(-1), ".ffn.experts.", expert, ".w",
                       matrix, ".weight")};
}

absl::Status Join(const TensorInfo& tensor, Roles roles, Imatrix& imatrix) {
  const int64_t columns = tensor.columns();
  const int64_t experts = MatrixCount(tensor);
  Imatrix::Entry joined;
  for (int64_t expert = 0; expert < experts; ++expert) {
    for (const std::string& name : EntryNames(tensor, roles, expert)) {
      const auto node = imatrix.entries.extract(name);
      if (node.empty()) continue;
      const Imatrix::Entry& entry = node.mapped();
      if (std::ssize(entry.sums) != columns) {
        return InvalidInput("the imatrix was made for another model: %s has %d values, not %d",
                            name, entry.sums.size(), columns);
      }
      joined.sums.resize(columns * experts);
      joined.counts.resize(experts);
      std::ranges::copy(entry.sums, joined.sums.begin() + expert * columns);
      joined.counts[expert] = entry.counts.front();
      break;
    }
  }
  if (!joined.sums.empty()) imatrix.entries[tensor.name] = std::move(joined);
  return absl::OkStatus();
}

}  // namespace

absl::Status JoinExpertEntries(std::span<const TensorInfo> tensors, Imatrix& imatrix) {
  for (const TensorInfo& tensor : tensors) {
    const Roles roles = RolesOf(tensor, false);
    if ((roles & role::kExperts) == 0 || imatrix.entries.contains(tensor.name) ||
        !FitsExpertTable(tensor.columns(), 1, MatrixCount(tensor))) {
      continue;
    }
    ASSAY_RETURN_IF_ERROR(Join(tensor, roles, imatrix));
  }
  return absl::OkStatus();
}

}  // namespace assay
