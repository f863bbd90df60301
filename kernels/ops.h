// The operations that a forward pass is made of. Pointers are to the back end's memory, and
// activations are float32 with one row per token. Standard headers only: CUDA code includes this.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gguf/tensor_type.h"

namespace assay {

constexpr int kMaxHeads = 4096;
constexpr int kMaxHeadSize = 512;

// Where an operation reports an activation that is not finite: it lowers `*first` to `site`.
struct Fault {
  static constexpr int32_t kNone = INT32_MAX;

  int32_t* first = nullptr;
  int32_t site = 0;
};

struct MixLevels;

// One matrix, or a stack of them, such as a layer's experts.
struct Matrix {
  TensorType type = TensorType::kF32;
  int rows = 0;  // Of each member.
  int columns = 0;
  const std::byte* file_rows = nullptr;  // In host memory, as the file has them.
  const std::byte* packed = nullptr;     // In the back end's own layout, if it has one.
  int members = 1;
  int tensor = -1;                    // Its index in the model's file.
  const MixLevels* levels = nullptr;  // Types 105 and 106: [members].
};

// Absent if there is no weight.
struct Norm {
  const float* weight = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  bool centered = false;  // Layer norm rather than RMS norm.
};

// The last three have a limit.
enum class Activation { kNone, kSilu, kGelu, kClamp, kClampedSilu, kSoftcap };

// What becomes of the value that an output already has.
enum class Combine { kReplace, kAdd, kMultiply };

// Copies rows of a table, decoded and scaled. Token i takes row ids[i], or *ids + i if
// `consecutive`.
struct LookupOp {
  Matrix table;
  const int32_t* ids = nullptr;
  bool consecutive = false;
  int tokens = 0;
  float scale = 1;
  Combine combine = Combine::kReplace;
  float* out = nullptr;
};

// Sends each token to `slots` members of a stack. Route r = token * slots + slot makes row r of the
// output. One whose member is not in the stack is skipped: its row stays as it is, and its input is
// not looked at.
struct Routes {
  int slots = 0;                     // Zero means a plain matrix.
  const int32_t* members = nullptr;  // [tokens][slots]. Without it, a route's member is its slot.
  bool own_inputs = false;           // The input has a row for each route, and not each token.
};

// What several projections share.
struct ProjectionInput {
  const float* values = nullptr;  // [tokens][columns]
  int tokens = 0;
  int columns = 0;
  Norm norm;
  Fault fault;
  Routes routes;
  int stride = 0;  // Between rows, if that is a multiple of `columns` and not `columns` itself.

  constexpr int output_rows() const { return routes.slots > 0 ? tokens * routes.slots : tokens; }

  // The input behind a row of the output.
  constexpr const float* Row(int row) const {
    const int64_t index = routes.slots > 0 && !routes.own_inputs ? row / routes.slots : row;
    return values + index * (stride > 0 ? stride : columns);
  }

  constexpr int MemberOf(int row) const {
    return routes.slots == 0           ? 0
           : routes.members != nullptr ? routes.members[row]
                                       : row % routes.slots;
  }
};

// out = combine(out, norm(input)) * scale
struct NormalizeOp {
  ProjectionInput input;  // Without routes.
  Combine combine = Combine::kReplace;
  float scale = 1;
  float* out = nullptr;  // [tokens][columns], apart from the input.
};

// out = combine(out, activation(matrix * norm(input) + bias))
struct Projection {
  Matrix matrix;
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  Combine combine = Combine::kReplace;
  float* out = nullptr;  // [tokens][out_stride], apart from the input.
  int out_stride = 0;
  float limit = 0;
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
  // Positions. Later ones wrap around, which takes whole tiles, one more than a batch sees.
  int capacity = 0;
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
  Norm query_norm, key_norm, value_norm;  // Per head, without bias.
  Rope rope;
  CacheShape shape;
  std::byte* cache = nullptr;  // Backend::CacheBytes(shape) of them.
  float* out = nullptr;        // [tokens][heads][head_size]
  Fault fault;
  bool appends = true;  // If not, the cache has these tokens already and `qkv` has only queries.

  constexpr int input_heads() const { return appends ? heads + 2 * shape.kv_heads : heads; }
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
