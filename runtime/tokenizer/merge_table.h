#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/pair_merger.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {

// The pairs of tokens that a vocabulary joins, ranked as its metadata lists them.
class MergeTable {
 public:
  static absl::StatusOr<MergeTable> Load(const Metadata& metadata, const Vocabulary& vocabulary);

  std::optional<Merge> Find(int32_t left, int32_t right) const {
    const auto merge = merges_.find(Key(left, right));
    return merge == merges_.end() ? std::nullopt : std::optional(merge->second);
  }

 private:
  static uint64_t Key(int32_t left, int32_t right) {
    return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
  }

  absl::flat_hash_map<uint64_t, Merge> merges_;
};

}  // namespace assay
