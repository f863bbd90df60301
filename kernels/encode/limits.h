// What the encoders may write into a block of each form.
#pragma once

#include <cmath>

#include "kernels/blocks/form.h"

namespace assay {

inline constexpr float kLargestHalf = 65504;

// Levels count from the form's zero here. Q8_0 leaves -128 unused, as ggml's encoder does, because
// other engines negate its levels in eight bits.
constexpr int LowestLevel(Form form) { return form.level_bits == 8 ? 1 - form.zero : -form.zero; }
constexpr int HighestLevel(Form form) { return (1 << form.level_bits) - 1 - form.zero; }

// The range of a super-block's scale codes. Its min codes have the same range.
constexpr int LowestCode(Form form) { return form.has_min ? 0 : -(1 << (form.scale_bits - 1)); }
constexpr int HighestCode(Form form) { return LowestCode(form) + (1 << form.scale_bits) - 1; }

// The largest magnitude that a quantized block holds with either sign, whatever else is in it.
constexpr float LargestWeight(Form form) {
  const int code = form.family == Family::kSuperBlock ? HighestCode(form) : 1;
  return kLargestHalf * static_cast<float>(code * (form.has_min ? 1 : HighestLevel(form)));
}

// False for NaN and infinity too.
template <typename Block>
bool Holds(float weight) {
  if constexpr (Block::kForm.family == Family::kFloat) {
    Block block{};
    block.Pack(weight);
    return std::isfinite(block.Value());
  } else {
    return std::abs(weight) <= LargestWeight(Block::kForm);
  }
}

}  // namespace assay
