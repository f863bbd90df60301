// Models stored as PREFIX-00001-of-00003.gguf and so on.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "gguf/metadata.h"

namespace assay {

inline constexpr int64_t kMaxParts = UINT16_MAX;

struct SplitInfo {
  int64_t index = 0;    // From 0, though file names count from 1.
  int64_t count = 1;    // 1 for a whole model.
  int64_t tensors = 0;  // Over all parts.

  bool operator==(const SplitInfo& other) const = default;
};

absl::StatusOr<SplitInfo> ReadSplitInfo(const Metadata& metadata);
void RemoveSplitKeys(Metadata& metadata);
bool IsSplitKey(absl::string_view key);

// What one part of `model` holds. Only the first describes the model.
Metadata PartMetadata(const Metadata& model, const SplitInfo& split);

// The path of part `index` of a new set. `name` is "model", "model.gguf" or the first part's path.
std::string NewPartPath(absl::string_view name, int64_t index, int64_t count);

// The path of part `index`, from that of the part that `split` describes.
absl::StatusOr<std::string> SiblingPartPath(const std::string& path, const SplitInfo& split,
                                            int64_t index);

}  // namespace assay
