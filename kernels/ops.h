// The operations that a forward pass is made of. Pointers are to the back end's memory, and
// activations are float32 with one row per token. Standard headers only: CUDA code includes this.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gguf/tensor_type.h"

namespace assay {

constexpr int kMaxHeads = 4096;
constexpr int kMaxHeadSize = 256;

// Where an operation reports an activation that is not finite: it lowers `*first` to `site`.
struct Fault {
  static constexpr int32_t kNone = INT32_MAX;

  int32_t* first = nullptr;
  int32_t site = 0;
};

struct Matrix {
  TensorType type = TensorType::kF32;
  int rows = 0;
  int columns = 0;
  const std::byte* file_rows = nullptr;  // In host memory, as the file has them.
  const std::byte* packed = nullptr;     // In the back end's own layout, if it has one.
};

// Absent if there is no weight.
struct Norm {
  const float* weight = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool centered = false;  // Layer norm rather than RMS norm.
};

enum class Activation { kNone, kSilu, kGelu };

// What becomes of the value that an output already has.
enum class Combine { kReplace, kAdd, kMultiply };

// Copies rows of a table, decoded. Token i takes row ids[i], or *ids + i if `consecutive`.
struct LookupOp {
  Matrix table;
  const int32_t* ids = nullptr;
  bool consecutive = false;
  int tokens = 0;
  Combine combine = Combine::kReplace;
  float* out = nullptr;
};

// What several projections share.
struct ProjectionInput {
  const float* values = nullptr;  // [tokens][columns]
  int tokens = 0;
  int columns = 0;
  Norm norm;
  Fault fault;
};

// out = combine(out, activation(matrix * norm(input) + bias))
struct Projection {
  Matrix matrix;
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  Combine combine = Combine::kReplace;
  float* out = nullptr;  // [tokens][out_stride], apart from the input.
  int out_stride = 0;
};

struct alignas(8) Rotation {
  float cos, sin;
};

// Turns the first `dimensions` channels of a head in pairs: neighbours, or one from each half.
struct Rope {
  const Rotation* table = nullptr;  // [position][dimensions / 2]
  int dimensions = 0;
  bool adjacent = false;
};

struct CacheShape {
  int capacity = 0;  // Positions.
  int kv_heads = 0;
  int head_size = 0;
  bool fine_values = false;  // Values have two 8-bit limbs, as keys always do, and not one.
};

// Appends the tokens' keys and values to the cache, then attends causally.
struct AttentionOp {
  const float* qkv = nullptr;  // [tokens][query heads, then key heads, then value heads][head_size]
  int tokens = 0;
  const int32_t* position = nullptr;  // Of the first token. In memory, so a recording can move on.
  int heads = 0;
  int window = 0;  // Keys that a query sees, its own included. Zero means all.
  float scale = 1;
  Norm query_norm, key_norm;  // Per head, without bias.
  Rope rope;
  CacheShape shape;
  std::byte* cache = nullptr;  // Backend::CacheBytes(shape) of them.
  float* out = nullptr;        // [tokens][heads][head_size]
  Fault fault;
};

// The lowest index of each row's largest value.
struct ArgmaxOp {
  const float* values = nullptr;  // [tokens][columns]
  int tokens = 0;
  int columns = 0;
  int32_t* out = nullptr;
  Fault fault;
};

}  // namespace assay
