// The storage types of tensors. Standard headers only: CUDA code includes this.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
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
  kQ8_1 = 9,
  kQ2_K = 10,
  kQ3_K = 11,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kQ8_K = 15,
  kIQ2_XXS = 16,
  kIQ2_XS = 17,
  kIQ3_XXS = 18,
  kIQ1_S = 19,
  kIQ4_NL = 20,
  kIQ3_S = 21,
  kIQ2_S = 22,
  kIQ4_XS = 23,
  kI8 = 24,
  kI16 = 25,
  kI32 = 26,
  kI64 = 27,
  kF64 = 28,
  kIQ1_M = 29,
  kBF16 = 30,
  kTQ1_0 = 34,
  kTQ2_0 = 35,
  kMXFP4 = 39,
  kNVFP4 = 40,
  kQ1_0 = 41,
  kQ2_0 = 42,
  // lucebox's.
  kQ4_0_ROCM = 100,
  kQ4_0_ROCM_FAST = 101,
  kQ6_0_ROCM = 102,
  kQ8_0_ROCM = 103,
  kQ3_0_ROCM = 104,
  kQ3_1_MIX = 105,
  kQ2_1_MIX = 106,
  kQ2_0_ROCM = 107,
  // The other two readings of type 107, which only a user can ask for. No file holds these ids.
  kQ2_0_ROCM_PLAIN = 0x10000 + 107,
  kQ2_0_ROCM_AFFINE = 0x20000 + 107,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  int block_size;  // Weights per block.
  int block_bytes;
};

std::span<const TypeInfo> KnownTypes();

// Null for an id whose layout is unknown.
const TypeInfo* FindType(TensorType type);

// Ignores letter case.
std::optional<TensorType> ParseType(std::string_view name);

// "Q4_K", or "type 999" for an unknown id.
std::string TypeName(TensorType type);

// The type must be known, and its block size must divide `columns`.
int64_t RowBytes(TensorType type, int64_t columns);

}  // namespace assay
