#pragma once

#include <cstddef>
#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/encode/search.h"

namespace assay {

// A run of weights to encode. Each back end gives the same bytes, and returns false, leaving `out`
// undefined, if a weight is not finite or is too large for the target.
struct EncodeJob {
  TensorType source = TensorType::kF32;  // F32, F16 or BF16.
  TensorType target = TensorType::kF32;
  Search search;
  int64_t count = 0;  // A whole number of the target's blocks.
  const std::byte* weights = nullptr;
  std::byte* out = nullptr;  // Both are aligned for their types.
};

bool EncodeScalar(const EncodeJob& job);
bool EncodeSimd(const EncodeJob& job);

}  // namespace assay
