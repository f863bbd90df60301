// The types for models that were trained with weights of two or three values.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/super_blocks.h"

namespace assay {

// A super-block whose scales are all 1.
constexpr Form kTernaryForm = {
    .family = Family::kSuperBlock, .block_size = 256, .level_bits = 2, .zero = 1, .scale_bits = 4};

struct BlockTQ1_0 {
  static constexpr TensorType kType = TensorType::kTQ1_0;
  static constexpr Form kForm = kTernaryForm;

  // Each byte is a fraction whose digits in base 3 are levels. The three parts have 32, 16 and 4
  // bytes; a part's first digits come first, then its second ones, up to five.
  uint8_t bytes[52];
  uint16_t d;

  ASSAY_PORTABLE int Level(int i) const {
    const int first = i < 160 ? 0 : i < 240 ? 160 : 240;
    const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
    constexpr uint64_t kPowersOfThree = 0x511b090301;
    const int power = static_cast<int>(kPowersOfThree >> ((i - first) / run * 8) & 0xff);
    return (bytes[first / 5 + i % run] * power & 0xff) * 3 >> 8;
  }
  ASSAY_PORTABLE static int Scale(int /*s*/) { return 1; }
};
static_assert(sizeof(BlockTQ1_0) == 54);

struct BlockTQ2_0 {
  static constexpr TensorType kType = TensorType::kTQ2_0;
  static constexpr Form kForm = kTernaryForm;

  BitPlane<2> low;
  uint16_t d;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
  ASSAY_PORTABLE static int Scale(int /*s*/) { return 1; }
};
static_assert(sizeof(BlockTQ2_0) == 66);

struct BlockQ1_0 {
  static constexpr TensorType kType = TensorType::kQ1_0;
  static constexpr Form kForm = {
      .family = Family::kSmallBlock, .block_size = 128, .level_bits = 1, .codebook = {-1, 1}};

  uint16_t d;
  uint8_t bytes[16];

  ASSAY_PORTABLE int Level(int i) const { return bytes[i / 8] >> (i % 8) & 1; }
};
static_assert(sizeof(BlockQ1_0) == 18);

struct BlockQ2_0 {
  static constexpr TensorType kType = TensorType::kQ2_0;
  static constexpr Form kForm = {
      .family = Family::kSmallBlock, .block_size = 64, .level_bits = 2, .zero = 1};

  uint16_t d;
  uint8_t bytes[16];

  ASSAY_PORTABLE int Level(int i) const { return bytes[i / 4] >> (i % 4 * 2) & 3; }
};
static_assert(sizeof(BlockQ2_0) == 18);

}  // namespace assay
