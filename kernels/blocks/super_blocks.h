// The K types: 256 weights under float16 scales, with small integer scales per 16 or 32.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/unpacked.h"

namespace assay {

constexpr Form SuperBlockForm(int level_bits, bool has_min, int sub_size, int scale_bits) {
  return {.family = Family::kSuperBlock,
          .block_size = 256,
          .level_bits = level_bits,
          .zero = has_min ? 0 : 1 << (level_bits - 1),
          .has_min = has_min,
          .sub_size = sub_size,
          .scale_bits = scale_bits};
}

// The scales' widths are the least that fill whole words in each back end's layout.
constexpr Form CodebookForm(int level_bits, int sub_size, Codebook codebook, float d_unit = 1) {
  return {.family = Family::kSuperBlock,
          .block_size = 256,
          .level_bits = level_bits,
          .sub_size = sub_size,
          .scale_bits = sub_size == 32 ? 8 : 6,
          .codebook = codebook,
          .d_unit = d_unit};
}

// Two to a byte, the first low.
ASSAY_PORTABLE int Nibble(const uint8_t* bytes, int i) { return bytes[i / 2] >> (i % 2 * 4) & 15; }

// 256 fields of kBits. Each run of kRun bytes holds consecutive runs of kRun weights, the first
// in its lowest bits.
template <int kBits, int kRun = 32>
struct BitPlane {
  static constexpr int kPerByte = 8 / kBits;

  uint8_t bytes[256 / kPerByte];

  ASSAY_PORTABLE int Get(int i) const {
    const int byte = bytes[i / (kRun * kPerByte) * kRun + i % kRun];
    return byte >> (i / kRun % kPerByte * kBits) & ((1 << kBits) - 1);
  }

  // Takes kBits of each level, from bit `first` up.
  ASSAY_PORTABLE void Set(const uint8_t (&levels)[256], int first = 0) {
    for (int run = 0; run < 256 / kPerByte; run += kRun) {
      SetFields<kBits, kRun>(&levels[run * kPerByte], first, &bytes[run]);
    }
  }
};

// Eight 6-bit scales and mins. The first four of each fill the low bits of bytes 0-3 and 4-7; the
// others take those bytes' top bits and a nibble of bytes 8-11.
struct ScalesAndMins {
  uint8_t bytes[12];

  ASSAY_PORTABLE int Scale(int s) const {
    return s < 4 ? bytes[s] & 63 : (bytes[s + 4] & 15) | (bytes[s - 4] >> 6 << 4);
  }
  ASSAY_PORTABLE int Min(int s) const {
    return s < 4 ? bytes[s + 4] & 63 : (bytes[s + 4] >> 4) | (bytes[s] >> 6 << 4);
  }

  ASSAY_PORTABLE void Set(const UnpackedSuperBlock& in) {
    for (int s = 0; s < 4; ++s) {
      bytes[s] = in.scales[s] | in.scales[s + 4] >> 4 << 6;
      bytes[s + 4] = in.mins[s] | in.mins[s + 4] >> 4 << 6;
      bytes[s + 8] = (in.scales[s + 4] & 15) | in.mins[s + 4] << 4;
    }
  }
};

struct BlockQ2_K {
  static constexpr TensorType kType = TensorType::kQ2_K;
  static constexpr Form kForm = SuperBlockForm(2, true, 16, 4);

  uint8_t codes[16];
  BitPlane<2> low;
  uint16_t d, dmin;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
  ASSAY_PORTABLE int Scale(int s) const { return codes[s] & 15; }
  ASSAY_PORTABLE int Min(int s) const { return codes[s] >> 4; }

  ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in) {
    for (int s = 0; s < 16; ++s) codes[s] = in.scales[s] | in.mins[s] << 4;
    low.Set(in.levels);
    d = in.d;
    dmin = in.dmin;
  }
};
static_assert(sizeof(BlockQ2_K) == 84);

struct BlockQ3_K {
  static constexpr TensorType kType = TensorType::kQ3_K;
  static constexpr Form kForm = SuperBlockForm(3, false, 16, 6);

  BitPlane<1> high;
  BitPlane<2> low;
  uint8_t codes[12];  // Low nibbles in bytes 0-7, the top two bits in bytes 8-11.
  uint16_t d;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i) | high.Get(i) << 2; }
  ASSAY_PORTABLE int Scale(int s) const {
    const int nibble = codes[s % 8] >> (s / 8 * 4) & 15;
    const int top = codes[8 + s % 4] >> (s / 4 * 2) & 3;
    return (nibble | top << 4) - 32;
  }

  ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in) {
    high.Set(in.levels, 2);
    low.Set(in.levels);
    SetFields<4, 8>(in.scales, 0, codes);
    SetFields<2, 4>(in.scales, 4, &codes[8]);
    d = in.d;
  }
};
static_assert(sizeof(BlockQ3_K) == 110);

struct BlockQ4_K {
  static constexpr TensorType kType = TensorType::kQ4_K;
  static constexpr Form kForm = SuperBlockForm(4, true, 32, 6);

  uint16_t d, dmin;
  ScalesAndMins codes;
  BitPlane<4> low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
  ASSAY_PORTABLE int Scale(int s) const { return codes.Scale(s); }
  ASSAY_PORTABLE int Min(int s) const { return codes.Min(s); }

  ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in) {
    d = in.d;
    dmin = in.dmin;
    codes.Set(in);
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ4_K) == 144);

struct BlockQ5_K {
  static constexpr TensorType kType = TensorType::kQ5_K;
  static constexpr Form kForm = SuperBlockForm(5, true, 32, 6);

  uint16_t d, dmin;
  ScalesAndMins codes;
  BitPlane<1> high;
  BitPlane<4> low;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i) | high.Get(i) << 4; }
  ASSAY_PORTABLE int Scale(int s) const { return codes.Scale(s); }
  ASSAY_PORTABLE int Min(int s) const { return codes.Min(s); }

  ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in) {
    d = in.d;
    dmin = in.dmin;
    codes.Set(in);
    high.Set(in.levels, 4);
    low.Set(in.levels);
  }
};
static_assert(sizeof(BlockQ5_K) == 176);

struct BlockQ6_K {
  static constexpr TensorType kType = TensorType::kQ6_K;
  static constexpr Form kForm = SuperBlockForm(6, false, 16, 8);

  BitPlane<4, 64> low;
  BitPlane<2> high;
  int8_t codes[16];
  uint16_t d;

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i) | high.Get(i) << 4; }
  ASSAY_PORTABLE int Scale(int s) const { return codes[s]; }

  ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in) {
    low.Set(in.levels);
    high.Set(in.levels, 4);
    for (int s = 0; s < 16; ++s) codes[s] = static_cast<int8_t>(in.scales[s] - 128);
    d = in.d;
  }
};
static_assert(sizeof(BlockQ6_K) == 210);

}  // namespace assay
