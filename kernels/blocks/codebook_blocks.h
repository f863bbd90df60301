// The 4-bit types whose levels index a fixed, uneven codebook.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/small_blocks.h"
#include "kernels/blocks/super_blocks.h"

namespace assay {

constexpr Codebook kIQ4Codebook = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

// Twice the values of the E2M1 float.
constexpr Codebook kFP4Codebook = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

struct BlockIQ4_NL {
  static constexpr TensorType kType = TensorType::kIQ4_NL;
  static constexpr Form kForm = {
      .family = Family::kSmallBlock, .block_size = 32, .level_bits = 4, .codebook = kIQ4Codebook};

  uint16_t d;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
};
static_assert(sizeof(BlockIQ4_NL) == 18);

struct BlockIQ4_XS {
  static constexpr TensorType kType = TensorType::kIQ4_XS;
  static constexpr Form kForm = CodebookForm(4, 32, kIQ4Codebook);

  uint16_t d;
  uint16_t high_codes;
  uint8_t low_codes[4];
  BitPlane<4, 16> low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
  ASSAY_PORTABLE int Scale(int s) const {
    return (Nibble(low_codes, s) | (high_codes >> (2 * s) & 3) << 4) - 32;
  }
};
static_assert(sizeof(BlockIQ4_XS) == 136);

struct BlockMXFP4 {
  static constexpr TensorType kType = TensorType::kMXFP4;
  static constexpr Form kForm = {.family = Family::kSmallBlock,
                                 .block_size = 32,
                                 .level_bits = 4,
                                 .codebook = kFP4Codebook,
                                 .brain_d = true};

  uint8_t exponent;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }

  // 2^(exponent - 128). The two smallest are subnormal.
  ASSAY_PORTABLE uint16_t StoredD(int /*i*/) const {
    return exponent < 2 ? 0x20 << exponent : (exponent - 1) << 7;
  }
};
static_assert(sizeof(BlockMXFP4) == 17);

struct BlockNVFP4 {
  static constexpr TensorType kType = TensorType::kNVFP4;
  static constexpr Form kForm = {.family = Family::kSmallBlock,
                                 .block_size = 64,
                                 .level_bits = 4,
                                 .sub_size = 16,
                                 .codebook = kFP4Codebook,
                                 .d_unit = 128};

  uint8_t scales[4];  // Unsigned E4M3 floats, of twice d. ggml reads their NaN as zero.
  uint8_t levels[4][8];

  ASSAY_PORTABLE int Level(int i) const { return levels[i / 16][i % 8] >> (i / 8 % 2 * 4) & 15; }

  // As a float16, those bits are 2^-8 times the E4M3 value, subnormals included.
  ASSAY_PORTABLE uint16_t StoredD(int i) const {
    return scales[i / 16] == 0x7f ? 0 : (scales[i / 16] & 0x7f) << 7;
  }
};
static_assert(sizeof(BlockNVFP4) == 36);

}  // namespace assay
