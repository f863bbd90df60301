// The 8-bit and 4-bit floats of checkpoints. No pointer here need be aligned.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gguf/tensor_type.h"

namespace assay {

struct Fp8Row {
  const std::byte* codes = nullptr;  // E4M3.
  int64_t columns = 0;
  const float* scales = nullptr;  // Each multiplies `block_columns` codes.
  int64_t block_columns = 0;
};

// The type is F32, or BF16 if every scale ScalesFp8Exactly().
void DecodeFp8(const Fp8Row& row, TensorType type, std::byte* out);

// True if BF16 holds the product of this scale and any code, short of an overflow.
bool ScalesFp8Exactly(float scale);

// 2^(byte - 127), or NaN for 255.
float E8m0ToFloat(std::byte byte);

// Makes MXFP4 blocks, each from one E8M0 scale and 16 bytes that hold two neighbouring E2M1 codes
// apiece, the first in the low half.
void RepackFp4(const std::byte* codes, const std::byte* scales, int64_t blocks, std::byte* out);

}  // namespace assay
