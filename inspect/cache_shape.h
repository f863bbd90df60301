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
};

// Leaves out layers that are recurrent, share another's cache or only predict further tokens.
absl::StatusOr<std::vector<CachedLayer>> CachedLayers(const GgufIndex& model);

}  // namespace assay
