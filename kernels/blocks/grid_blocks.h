// The IQ1 to IQ3 types. Each run of eight or four weights is an entry of a grid, with signs apart.
// A level is the entry's index of a magnitude, with the sign as its top bit.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"
#include "kernels/blocks/grids.h"
#include "kernels/blocks/super_blocks.h"

namespace assay {

constexpr Codebook kIQ2Codebook = {8, 25, 43, 0, -8, -25, -43, 0};

// Eight times -1, 0 and 1, plus or minus an eighth. The top bit is the sign of that shift.
constexpr Codebook kIQ1Codebook = {-7, 1, 9, 0, -9, -1, 7, 0};

// Weight `i` of a block, from its run's entry and its eight weights' sign bits.
template <typename Grid>
ASSAY_PORTABLE int GridLevel(int index, int signs, int i) {
  const int magnitude = GridEntry<Grid>(index) >> (i % Grid::kValues * Grid::kBits);
  return (magnitude & ((1 << Grid::kBits) - 1)) | (signs >> (i % 8) & 1) << Grid::kBits;
}

// Seven sign bits imply an eighth that makes their number even.
ASSAY_PORTABLE int EvenSigns(int seven) {
  const int folded = (seven ^ seven >> 4) & 15;
  return seven | (0x6996 >> folded & 1) << 7;
}

ASSAY_PORTABLE int OddScale(int code) { return 2 * code + 1; }

// For 32 weights: four times seven sign bits, then a scale code.
struct SignsAndScale {
  uint16_t halves[2];

  ASSAY_PORTABLE int Signs(int i) const {
    const uint32_t word = halves[0] | uint32_t{halves[1]} << 16;
    return EvenSigns(static_cast<int>(word >> (i / 8 % 4 * 7) & 127));
  }
  ASSAY_PORTABLE int Scale() const { return OddScale(halves[1] >> 12); }
};

struct BlockIQ2_XXS {
  using Grid = GridIQ2_XXS;
  static constexpr TensorType kType = TensorType::kIQ2_XXS;
  static constexpr Form kForm = CodebookForm(3, 32, kIQ2Codebook, 0.125F);

  uint16_t d;
  struct {
    uint8_t indices[4];
    SignsAndScale rest;
  } subs[8];

  ASSAY_PORTABLE int Level(int i) const {
    return GridLevel<Grid>(subs[i / 32].indices[i / 8 % 4], subs[i / 32].rest.Signs(i), i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return subs[s].rest.Scale(); }
};
static_assert(sizeof(BlockIQ2_XXS) == 66);

struct BlockIQ2_XS {
  using Grid = GridIQ2_XS;
  static constexpr TensorType kType = TensorType::kIQ2_XS;
  static constexpr Form kForm = CodebookForm(3, 16, kIQ2Codebook, 0.125F);

  uint16_t d;
  uint16_t runs[32];  // Nine bits of index, then seven signs.
  uint8_t codes[8];

  ASSAY_PORTABLE int Level(int i) const {
    return GridLevel<Grid>(runs[i / 8] & 511, EvenSigns(runs[i / 8] >> 9), i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return OddScale(Nibble(codes, s)); }
};
static_assert(sizeof(BlockIQ2_XS) == 74);

struct BlockIQ2_S {
  using Grid = GridIQ2_S;
  static constexpr TensorType kType = TensorType::kIQ2_S;
  static constexpr Form kForm = CodebookForm(3, 16, kIQ2Codebook, 0.125F);

  uint16_t d;
  uint8_t low_indices[32];
  uint8_t signs[32];
  uint8_t high_indices[8];  // Two bits each.
  uint8_t codes[8];

  ASSAY_PORTABLE int Level(int i) const {
    const int high = high_indices[i / 32] >> (i / 8 % 4 * 2) & 3;
    return GridLevel<Grid>(low_indices[i / 8] | high << 8, signs[i / 8], i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return OddScale(Nibble(codes, s)); }
};
static_assert(sizeof(BlockIQ2_S) == 82);

struct BlockIQ3_XXS {
  using Grid = GridIQ3_XXS;
  static constexpr TensorType kType = TensorType::kIQ3_XXS;
  static constexpr Form kForm = CodebookForm(
      4, 32, {4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62}, 0.25F);

  uint16_t d;
  uint8_t indices[64];
  SignsAndScale subs[8];

  ASSAY_PORTABLE int Level(int i) const {
    return GridLevel<Grid>(indices[i / 4], subs[i / 32].Signs(i), i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return subs[s].Scale(); }
};
static_assert(sizeof(BlockIQ3_XXS) == 98);

struct BlockIQ3_S {
  using Grid = GridIQ3_S;
  static constexpr TensorType kType = TensorType::kIQ3_S;
  static constexpr Form kForm =
      CodebookForm(4, 32, {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15});

  uint16_t d;
  uint8_t low_indices[64];
  uint8_t high_indices[8];  // One bit each.
  uint8_t signs[32];
  uint8_t codes[4];

  ASSAY_PORTABLE int Level(int i) const {
    const int high = high_indices[i / 32] >> (i / 4 % 8) & 1;
    return GridLevel<Grid>(low_indices[i / 4] | high << 8, signs[i / 8], i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return OddScale(Nibble(codes, s)); }
};
static_assert(sizeof(BlockIQ3_S) == 110);

struct BlockIQ1_S {
  using Grid = GridIQ1;
  static constexpr TensorType kType = TensorType::kIQ1_S;
  static constexpr Form kForm = CodebookForm(3, 32, kIQ1Codebook, 0.125F);

  uint16_t d;
  uint8_t low_indices[32];
  uint16_t subs[8];  // Four times three bits of index, a 3-bit scale code and the shift's sign.

  ASSAY_PORTABLE int Level(int i) const {
    const int high = subs[i / 32] >> (i / 8 % 4 * 3) & 7;
    return GridLevel<Grid>(low_indices[i / 8] | high << 8, (subs[i / 32] >> 15) * 0xff, i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return OddScale(subs[s] >> 12 & 7); }
};
static_assert(sizeof(BlockIQ1_S) == 50);

struct BlockIQ1_M {
  using Grid = GridIQ1;
  static constexpr TensorType kType = TensorType::kIQ1_M;
  static constexpr Form kForm = CodebookForm(3, 16, kIQ1Codebook, 0.125F);

  uint8_t low_indices[32];
  uint8_t runs[16];   // A nibble each: three bits of index and the shift's sign.
  uint16_t codes[4];  // Four 3-bit scale codes and a nibble of d.

  ASSAY_PORTABLE int Level(int i) const {
    const int run = Nibble(runs, i / 8);
    return GridLevel<Grid>(low_indices[i / 8] | (run & 7) << 8, (run >> 3) * 0xff, i);
  }
  ASSAY_PORTABLE int Scale(int s) const { return OddScale(codes[s / 4] >> (s % 4 * 3) & 7); }
  ASSAY_PORTABLE uint16_t StoredD(int /*i*/) const {
    return codes[0] >> 12 | codes[1] >> 12 << 4 | codes[2] >> 12 << 8 | codes[3] >> 12 << 12;
  }
};
static_assert(sizeof(BlockIQ1_M) == 56);

}  // namespace assay
