#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "runtime/tokenizer/pair_merger.h"

namespace assay {

// Finds the tokens that are taken out of a text before the rest is cut into words.
class SpecialTokens {
 public:
  // It bounds the work for each byte of text.
  static constexpr size_t kMaxBytes = 1024;

  struct Match {
    size_t begin;
    size_t end;
    int32_t token;
  };

  void Add(absl::string_view text, int32_t token);

  // The leftmost match, and there the longest. With none, kNoToken at the end of the text.
  Match Find(absl::string_view text) const;

 private:
  static uint64_t Edge(size_t node, char byte) { return node << 8 | static_cast<uint8_t>(byte); }

  // A trie, whose root is node 0.
  absl::flat_hash_map<uint64_t, size_t> children_;
  std::vector<int32_t> tokens_ = {kNoToken};
  std::bitset<256> first_bytes_;
};

}  // namespace assay
