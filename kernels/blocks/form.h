// Every weight type is a block struct, laid out as in a file, that unpacks to one of three forms.
// Kernels are written per form, so a new type needs its accessors and no new matrix product.
#pragma once

#include "kernels/half.h"
#include "kernels/portable.h"

namespace assay {

enum class Family {
  // weight = Value()
  kFloat,
  // 32 weights: weight = d * (Level(i) - zero) + min
  kSmallBlock,
  // 256 weights: weight = d * Scale(s) * (Level(i) - zero) - dmin * Min(s), s = i / sub_size
  kSuperBlock,
};

struct Form {
  Family family;
  int block_size = 1;
  int level_bits = 0;  // Levels are unsigned.
  int zero = 0;        // The level that stands for zero.
  bool has_min = false;
  int sub_size = 32;
  int scale_bits = 0;  // Of Scale() and of Min(). Scales are signed in a form without mins.
};

// Weight `i` of a block. All products are exact, so this equals ggml's decoding bit for bit.
template <typename Block>
ASSAY_PORTABLE float Weight(const Block& block, [[maybe_unused]] int i) {
  constexpr Form kForm = Block::kForm;
  if constexpr (kForm.family == Family::kFloat) {
    return block.Value();
  } else {
    const auto level = static_cast<float>(block.Level(i) - kForm.zero);
    if constexpr (kForm.family == Family::kSmallBlock) {
      float weight = HalfToFloat(block.d) * level;
      if constexpr (kForm.has_min) weight += HalfToFloat(block.min);
      return weight;
    } else {
      const int sub = i / kForm.sub_size;
      float weight = HalfToFloat(block.d) * static_cast<float>(block.Scale(sub)) * level;
      if constexpr (kForm.has_min) {
        weight -= HalfToFloat(block.dmin) * static_cast<float>(block.Min(sub));
      }
      return weight;
    }
  }
}

}  // namespace assay
