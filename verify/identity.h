#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"

namespace assay {

// All of a model that can affect its logits. Its title, the order of its tensors and the way it is
// stored in files do not count.
struct ModelIdentity {
  std::map<std::string, std::string> metadata;  // The architecture and the keys under its name.
  std::map<std::string, std::string> tensors;   // "HASH TYPE SHAPE[, codebooks HASH]".

  bool operator==(const ModelIdentity& other) const = default;
};

// After a stop, it finishes only the tensors that it has begun, and fails.
absl::StatusOr<ModelIdentity> IdentifyModel(const GgufReader& file, ThreadPool& pool,
                                            const std::stop_token& stop = {});

// A sentence for each key or tensor that differs.
std::vector<std::string> DescribeDifferences(const ModelIdentity& recorded,
                                             const ModelIdentity& found);

}  // namespace assay
