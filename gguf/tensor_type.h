// The storage types of tensors. Standard headers only: CUDA code includes this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

// Values are ggml's ids. A file may hold an id that is not named here.
enum class TensorType : uint32_t {
  kF32 = 0,
  kF16 = 1,
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ2_K = 10,
  kQ3_K = 11,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kBF16 = 30,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  int block_size;  // Weights per block.
  int block_bytes;
};

// Null for an id whose layout is unknown.
const TypeInfo* FindType(TensorType type);

// Ignores letter case.
std::optional<TensorType> ParseType(std::string_view name);

// "Q4_K", or "type 999" for an unknown id.
std::string TypeName(TensorType type);

// The type must be known, and its block size must divide `columns`.
int64_t RowBytes(TensorType type, int64_t columns);

}  // namespace assay
