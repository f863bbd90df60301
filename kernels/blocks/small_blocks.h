// The types with one float16 scale per 32 weights.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/unpacked.h"

namespace assay {

constexpr Form SmallBlockForm(int level_bits, bool has_min) {
  return {.family = Family::kSmallBlock,
          .block_size = 32,
          .level_bits = level_bits,
          .zero = has_min ? 0 : 1 << (level_bits - 1),
          .has_min = has_min};
}

// Byte i holds weight i in its low half and weight i + 16 in its high half.
struct Nibbles32 {
  uint8_t bytes[16];

  ASSAY_PORTABLE int Get(int i) const { return bytes[i % 16] >> (i / 16 * 4) & 15; }

  ASSAY_PORTABLE void Set(const uint8_t (&levels)[32]) { SetFields<4, 16>(levels, 0, bytes); }
};

struct Bits32 {
  uint8_t bytes[4];

  ASSAY_PORTABLE int Get(int i) const { return bytes[i / 8] >> (i % 8) & 1; }

  // Takes bit 4 of each level. The product moves that bit of eight bytes into the top one.
  ASSAY_PORTABLE void Set(const uint8_t (&levels)[32]) {
    uint64_t runs[4];
    memcpy(runs, levels, sizeof(runs));
    uint32_t bits = 0;
    for (int i = 0; i < 4; ++i) {
      bits |= ((runs[i] & 0x1010101010101010) * 0x10204081020408 >> 56) << (8 * i);
    }
    memcpy(bytes, &bits, sizeof(bits));
  }
};

struct BlockQ4_0 {
  static constexpr TensorType kType = TensorType::kQ4_0;
  static constexpr Form kForm = SmallBlockForm(4, false);

  uint16_t d;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }

  ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in) {
    d = in.d;
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ4_0) == 18);

struct BlockQ4_1 {
  static constexpr TensorType kType = TensorType::kQ4_1;
  static constexpr Form kForm = SmallBlockForm(4, true);

  uint16_t d, min;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }

  ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in) {
    d = in.d;
    min = in.min;
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ4_1) == 20);

struct BlockQ5_0 {
  static constexpr TensorType kType = TensorType::kQ5_0;
  static constexpr Form kForm = SmallBlockForm(5, false);

  uint16_t d;
  Bits32 high;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i) | high.Get(i) << 4; }

  ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in) {
    d = in.d;
    high.Set(in.levels);
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ5_0) == 22);

struct BlockQ5_1 {
  static constexpr TensorType kType = TensorType::kQ5_1;
  static constexpr Form kForm = SmallBlockForm(5, true);

  uint16_t d, min;
  Bits32 high;
  Nibbles32 low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i) | high.Get(i) << 4; }

  ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in) {
    d = in.d;
    min = in.min;
    high.Set(in.levels);
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ5_1) == 24);

struct BlockQ8_0 {
  static constexpr TensorType kType = TensorType::kQ8_0;
  static constexpr Form kForm = SmallBlockForm(8, false);

  uint16_t d;
  int8_t values[32];

  ASSAY_PORTABLE int Level(int i) const { return values[i] + 128; }

  ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in) {
    d = in.d;
    for (int i = 0; i < 32; ++i) values[i] = static_cast<int8_t>(in.levels[i] - 128);
  }
};
static_assert(sizeof(BlockQ8_0) == 34);

}  // namespace assay
