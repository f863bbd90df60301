#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "inspect/hash/digest.h"

namespace assay {

struct Hash {
  Algorithm algorithm;
  std::optional<std::string> tensor;  // Empty for the whole model. Escaped for a terminal.
  std::string digest;
};

// Hashes the stored bytes of the tensors in their listed order, each followed by any codebooks.
// Each tensor's hashes come first, if wanted, and then the model's. A UUID is for the model only.
absl::StatusOr<std::vector<Hash>> HashModel(const GgufReader& model,
                                            const std::set<Algorithm>& algorithms, bool per_tensor,
                                            ThreadPool& pool);

}  // namespace assay
