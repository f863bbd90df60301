// Tensor types of a fork of llama.cpp, which we name and size but do not decode. Forks reuse ids,
// so an id suggests a layout and only the file's offsets bear it out.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "gguf/tensor_type.h"

namespace assay {

// The project that defines them.
inline constexpr std::string_view kForkName = "ik_llama.cpp";

struct ForkType {
  uint32_t id;
  std::string_view name;
  int block_size;
  int block_bytes;
  int row_prefix = 0;     // Bytes of scale before each row.
  int tensor_suffix = 0;  // Bytes of scale after the last row.

  // Empty if the rows are not whole blocks.
  std::optional<int64_t> Bytes(int64_t columns, int64_t rows) const;
};

// Null for ggml's own types, and for ids that we have not met.
const ForkType* FindForkType(TensorType type);

}  // namespace assay
