// What a model's metadata says of its key-value cache, in any architecture.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/index.h"

namespace assay {

struct CachedLayer {
  int64_t heads = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;  // Zero under latent attention, whose values are part of its keys.
  int64_t window = 0;      // Zero if llama.cpp keeps the whole context.
  std::optional<TensorType> output_type;  // Of attn_output.
  int64_t assay_window = 0;  // The same for Assay, which also applies a window without a pattern.
  // deepseek4 keeps a window of rows, and may add a row for each `ratio` tokens.
  bool compressing = false;
  int64_t ratio = 0;
  int64_t index_size = 0;  // Of the indexer's rows. With an indexer, rows pool overlapping tokens.
};

// Leaves out layers that are recurrent, share another's cache or only predict further tokens.
absl::StatusOr<std::vector<CachedLayer>> CachedLayers(const GgufIndex& model);

}  // namespace assay
