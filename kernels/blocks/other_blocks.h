// The types that hold tables or activations and never a matrix of weights. They are only decoded.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/small_blocks.h"

namespace assay {

// Decodes to the nearest float.
template <TensorType kId, typename Number>
struct NumberBlock {
  static constexpr TensorType kType = kId;
  static constexpr Form kForm = {.family = Family::kFloat};

  Number value;

  float Value() const { return static_cast<float>(value); }
};

struct BlockQ8_1 {
  static constexpr TensorType kType = TensorType::kQ8_1;
  static constexpr Form kForm = SmallBlockForm(8, false);

  uint16_t d, sum;
  int8_t values[32];

  int Level(int i) const { return values[i] + 128; }
};
static_assert(sizeof(BlockQ8_1) == 36);

// Its d is a float32, which no form has.
struct BlockQ8_K {
  static constexpr TensorType kType = TensorType::kQ8_K;
  static constexpr Form kForm = {.family = Family::kSuperBlock, .block_size = 256};

  float d;
  int8_t values[256];
  int16_t sums[16];
};
static_assert(sizeof(BlockQ8_K) == 292);

inline float Weight(const BlockQ8_K& block, int i) {
  return block.d * static_cast<float>(block.values[i]);
}

}  // namespace assay
