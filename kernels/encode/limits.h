// What the encoders may write into a block of each type.
#pragma once

#include <cmath>

#include "kernels/blocks/codebook_blocks.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/rocm_blocks.h"

namespace assay {

inline constexpr float kLargestHalf = 65504;
inline constexpr float kLargestByteScale = 224;

template <typename Block>
concept GridBlock = requires {
  typename Block::Grid;
};

template <typename Block>
concept ByteScaleBlock = Block::kForm.mixed || Block::kForm.d_unit == kByteScaleUnit;

struct Limits {
  // The integers that a scale multiplies.
  int lowest_value = 0;
  int highest_value = 0;

  // A super-block's scale codes. Its min codes have the same range.
  int lowest_code = 1;
  int highest_code = 1;

  // The largest magnitude that a block holds with either sign, whatever else is in it.
  float largest_weight = 0;
};

template <typename Block>
constexpr Limits LimitsOf() {
  constexpr Form kForm = Block::kForm;
  constexpr int kLastLevel = (1 << kForm.level_bits) - 1;
  if (GridBlock<Block>) {
    // Codes are odd. Only the least magnitude is sure to be free for every weight of a run.
    return {.highest_code = 31,
            .largest_weight = kLargestHalf * kForm.d_unit * 31 * kForm.codebook[0]};
  }
  if (Block::kType == TensorType::kMXFP4) return {.largest_weight = 6 * 0x1p125F};
  // Codebooks may have any magnitude, but lucebox rounds decoded weights to float16.
  if (kForm.mixed) return {.largest_weight = 0x1p15F};
  if (ByteScaleBlock<Block>) {
    const int highest =
        kForm.codebook.empty() ? kLastLevel - kForm.zero : kForm.codebook[kLastLevel / 2];
    // Only type 107 is lopsided.
    const int lowest = kForm.level_bits == 2 ? -kForm.zero : -highest;
    return {lowest, highest, 1, 1, kLargestByteScale * static_cast<float>(-lowest)};
  }

  // Q8_0 leaves -128 unused, as ggml's encoder does, because other engines negate it in eight bits.
  Limits limits = {kForm.level_bits == 8 ? -127 : -kForm.zero, kLastLevel - kForm.zero};
  if (!kForm.codebook.empty()) limits = {kForm.codebook[0], kForm.codebook[kLastLevel]};
  if (kForm.family == Family::kSuperBlock) {
    const int codes = Block::kType == TensorType::kIQ4_XS ? 64 : 1 << kForm.scale_bits;
    limits.lowest_code = kForm.has_min ? 0 : -codes / 2;
    limits.highest_code = limits.lowest_code + codes - 1;
  }
  const int steps = limits.highest_code * (kForm.has_min ? 1 : limits.highest_value);
  limits.largest_weight = kLargestHalf * static_cast<float>(steps);
  return limits;
}

// False for NaN and infinity too.
template <typename Block>
bool Holds(float weight) {
  if constexpr (Block::kForm.family == Family::kFloat) {
    Block block{};
    block.Pack(weight);
    return std::isfinite(block.Value());
  } else {
    return std::abs(weight) <= LimitsOf<Block>().largest_weight;
  }
}

}  // namespace assay
