// lucebox's types 100 to 107. Their scales are unsigned 7-bit floats, one to a byte.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/small_blocks.h"

namespace assay {

constexpr float kByteScaleUnit = 128;

// As a float16, these bits are the scale over kByteScaleUnit. A byte above 0x7e means zero.
ASSAY_PORTABLE uint16_t ByteScaleBits(int byte) { return byte < 0x7f ? byte << 7 : 0; }

ASSAY_PORTABLE float ByteScale(int byte) {
  return HalfToFloat(ByteScaleBits(byte)) * kByteScaleUnit;
}

constexpr Form RocmForm(int level_bits, int sub_size, int zero, Codebook codebook = {}) {
  return {.family = Family::kSmallBlock,
          .block_size = 32,
          .level_bits = level_bits,
          .zero = zero,
          .sub_size = sub_size,
          .codebook = codebook,
          .d_unit = kByteScaleUnit};
}

// 32 codes as one little-endian number, the first lowest.
template <int kBits>
struct CodeRun {
  uint8_t bytes[4 * kBits];

  ASSAY_PORTABLE int Get(int i) const {
    const int bit = i * kBits;
    const int pair = bytes[bit / 8] | bytes[(bit + kBits - 1) / 8] << 8;
    return pair >> (bit % 8) & ((1 << kBits) - 1);
  }
};

constexpr Codebook kRocmFP4Codebook = {0, 1, 2, 3, 4, 6, 8, 10, 0, -1, -2, -3, -4, -6, -8, -10};

template <TensorType kId, int kScales>
struct RocmFP4Block {
  static constexpr TensorType kType = kId;
  static constexpr Form kForm = RocmForm(4, 32 / kScales, 0, kRocmFP4Codebook);

  Nibbles32 low;
  uint8_t scales[kScales];

  ASSAY_PORTABLE int Level(int i) const { return low.Get(i); }
  ASSAY_PORTABLE uint16_t StoredD(int i) const { return ByteScaleBits(scales[i * kScales / 32]); }
};
using BlockQ4_0_ROCM = RocmFP4Block<TensorType::kQ4_0_ROCM, 2>;
using BlockQ4_0_ROCM_FAST = RocmFP4Block<TensorType::kQ4_0_ROCM_FAST, 1>;
static_assert(sizeof(BlockQ4_0_ROCM) == 18 && sizeof(BlockQ4_0_ROCM_FAST) == 17);

struct BlockQ6_0_ROCM {
  static constexpr TensorType kType = TensorType::kQ6_0_ROCM;
  static constexpr Form kForm = RocmForm(6, 16, 32);

  CodeRun<6> codes;  // A sign above a magnitude.
  uint8_t scales[2];

  ASSAY_PORTABLE int Level(int i) const {
    const int code = codes.Get(i);
    return code < 32 ? 32 + code : 64 - code;
  }
  ASSAY_PORTABLE uint16_t StoredD(int i) const { return ByteScaleBits(scales[i / 16]); }
};
static_assert(sizeof(BlockQ6_0_ROCM) == 26);

struct BlockQ8_0_ROCM {
  static constexpr TensorType kType = TensorType::kQ8_0_ROCM;
  static constexpr Form kForm = RocmForm(8, 32, 128);

  int8_t values[32];
  uint8_t scales[1];

  ASSAY_PORTABLE int Level(int i) const { return values[i] + 128; }
  ASSAY_PORTABLE uint16_t StoredD(int /*i*/) const { return ByteScaleBits(scales[0]); }
};
static_assert(sizeof(BlockQ8_0_ROCM) == 33);

struct BlockQ3_0_ROCM {
  static constexpr TensorType kType = TensorType::kQ3_0_ROCM;
  static constexpr Form kForm = RocmForm(3, 16, 0, {0, 1, 2, 4, 0, -1, -2, -4});

  CodeRun<3> codes;
  uint8_t scales[2];

  ASSAY_PORTABLE int Level(int i) const { return codes.Get(i); }
  ASSAY_PORTABLE uint16_t StoredD(int i) const { return ByteScaleBits(scales[i / 16]); }
};
static_assert(sizeof(BlockQ3_0_ROCM) == 14);

// Type 107, in which a scale's top bit is its sign, or makes it zero.
template <TensorType kId, bool kSigned>
struct RocmFP2Block {
  static constexpr TensorType kType = kId;
  static constexpr Form kForm = RocmForm(2, 16, 1);

  CodeRun<2> codes;
  uint8_t scales[2];

  ASSAY_PORTABLE int Level(int i) const { return codes.Get(i); }
  ASSAY_PORTABLE uint16_t StoredD(int i) const {
    const int byte = scales[i / 16];
    return kSigned ? ByteScaleBits(byte & 0x7f) | (byte & 0x80) << 8 : ByteScaleBits(byte);
  }
};
using BlockQ2_0_ROCM = RocmFP2Block<TensorType::kQ2_0_ROCM, true>;
using BlockQ2_0_ROCM_PLAIN = RocmFP2Block<TensorType::kQ2_0_ROCM_PLAIN, false>;
static_assert(sizeof(BlockQ2_0_ROCM) == 10);

// Type 107, read as one scale and one offset.
struct BlockQ2_0_ROCM_AFFINE {
  static constexpr TensorType kType = TensorType::kQ2_0_ROCM_AFFINE;
  static constexpr Form kForm = {.family = Family::kSmallBlock,
                                 .block_size = 32,
                                 .level_bits = 2,
                                 .has_min = true,
                                 .d_unit = kByteScaleUnit};

  CodeRun<2> codes;
  uint8_t scales[2];

  ASSAY_PORTABLE int Level(int i) const { return codes.Get(i); }
  ASSAY_PORTABLE uint16_t StoredD(int /*i*/) const { return ByteScaleBits(scales[0]); }
  ASSAY_PORTABLE uint16_t StoredMin() const { return FloatToHalf(-ByteScale(scales[1])); }
};

// Types 105 and 106. A level is a code of one of its expert's two codebooks.
template <TensorType kId, int kBits>
struct MixBlock {
  static constexpr TensorType kType = kId;
  static constexpr Form kForm = {.family = Family::kSmallBlock,
                                 .block_size = 32,
                                 .level_bits = kBits,
                                 .sub_size = 16,
                                 .mixed = true};

  CodeRun<kBits> codes;
  uint8_t scales[2];  // The top bit selects the codebook.

  ASSAY_PORTABLE int Level(int i) const { return codes.Get(i); }
};
using BlockQ3_1_MIX = MixBlock<TensorType::kQ3_1_MIX, 3>;
using BlockQ2_1_MIX = MixBlock<TensorType::kQ2_1_MIX, 2>;
static_assert(sizeof(BlockQ3_1_MIX) == 14 && sizeof(BlockQ2_1_MIX) == 10);

// The levels of an expert in the fixed mode.
constexpr float kFixedMix3Levels[] = {0, 1, 2, 4, -0.0F, -1, -2, -4};
constexpr float kFixedMix2Levels[] = {-1, 0, 1, 2};

}  // namespace assay
