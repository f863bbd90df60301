// Lays out what a search found as a block. The legacy and K types do so themselves.
#pragma once

#include <cstdint>

#include "kernels/blocks/codebook_blocks.h"
#include "kernels/blocks/grid_blocks.h"
#include "kernels/blocks/unpacked.h"
#include "kernels/encode/limits.h"

namespace assay {

struct alignas(64) UnpackedGridBlock {
  // For eight weights: a byte of signs, then one entry of the grid or two.
  uint32_t runs[32];
  uint8_t scales[16];  // As stored: half the odd code, rounded down.
  uint16_t d;
};

template <typename Unpacked, typename Block>
ASSAY_PORTABLE void Pack(const Unpacked& in, Block& out) {
  out.Pack(in);
}

// Two to a byte, the first low.
template <int kBytes>
ASSAY_PORTABLE void SetNibbles(const uint8_t* values, uint8_t (&bytes)[kBytes]) {
  for (int i = 0; i < kBytes; ++i) bytes[i] = (values[2 * i] & 15) | values[2 * i + 1] << 4;
}

ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in, BlockIQ4_NL& out) {
  out.d = in.d;
  out.low.Set(in.levels);
}

ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in, BlockMXFP4& out) {
  out.exponent = in.d;
  out.low.Set(in.levels);
}

ASSAY_PORTABLE void Pack(const UnpackedSuperBlock& in, BlockIQ4_XS& out) {
  out.d = in.d;
  out.high_codes = 0;
  for (int s = 0; s < 8; ++s) out.high_codes |= in.scales[s] >> 4 << (2 * s);
  SetNibbles(in.scales, out.low_codes);
  out.low.Set(in.levels);
}

// Each step joins neighbouring fields of a word: bytes, then pairs, then halves.
template <int kBits>
ASSAY_PORTABLE void SetCodes(const uint8_t (&levels)[32], CodeRun<kBits>& out) {
  for (int run = 0; run < 4; ++run) {
    uint64_t word = 0;
    memcpy(&word, &levels[8 * run], sizeof(word));
    word = (word & 0x00ff00ff00ff00ff) | (word & 0xff00ff00ff00ff00) >> (8 - kBits);
    word = (word & 0x0000ffff0000ffff) | (word & 0xffff0000ffff0000) >> (16 - 2 * kBits);
    word = (word & 0x00000000ffffffff) | (word & 0xffffffff00000000) >> (32 - 4 * kBits);
    memcpy(&out.bytes[kBits * run], &word, kBits);
  }
}

template <ByteScaleBlock Block>
ASSAY_PORTABLE void Pack(const UnpackedSmallBlock& in, Block& out) {
  memcpy(out.scales, &in.d, sizeof(out.scales));
  if constexpr (Block::kForm.level_bits == 8) {
    for (int i = 0; i < 32; ++i) out.values[i] = static_cast<int8_t>(in.levels[i] - 128);
  } else if constexpr (Block::kForm.level_bits == 6) {
    uint8_t codes[32];
    for (int i = 0; i < 32; ++i)
      codes[i] = in.levels[i] < 32 ? 64 - in.levels[i] : in.levels[i] - 32;
    SetCodes(codes, out.codes);
  } else if constexpr (Block::kForm.level_bits == 4) {
    out.low.Set(in.levels);
  } else {
    SetCodes(in.levels, out.codes);
  }
}

// The index in the grid of each entry of a block. All the binary searches step together, so that
// none waits for its own loads.
template <typename Grid>
struct GridIndices {
  static constexpr int kCount = 256 / Grid::kValues;

  ASSAY_PORTABLE explicit GridIndices(const UnpackedGridBlock& in) {
    constexpr int kPerRun = 8 / Grid::kValues;
    constexpr int kEntryBits = Grid::kValues * Grid::kBits;
    constexpr int kGridSize = Grid::kEntries.size();
    int entries[kCount];
    for (int i = 0; i < kCount; ++i) {
      entries[i] = in.runs[i / kPerRun] >> (8 + i % kPerRun * kEntryBits) & ((1 << kEntryBits) - 1);
    }
    for (int step = kGridSize / 2; step > 0; step /= 2) {
      for (int i = 0; i < kCount; ++i) {
        of[i] += step & (GridEntry<Grid>(of[i] + step) - entries[i] - 1) >> 31;
      }
    }
  }

  // For the types whose indices have more than eight bits.
  template <int kHighBits>
  ASSAY_PORTABLE void Split(uint8_t (&low)[kCount], uint8_t (&high)[8]) const {
    constexpr int kPerByte = 8 / kHighBits;
    for (uint8_t& byte : high) byte = 0;
    for (int i = 0; i < kCount; ++i) {
      low[i] = of[i];
      high[i / kPerByte] |= of[i] >> 8 << (i % kPerByte * kHighBits);
    }
  }

  int of[kCount] = {};
};

ASSAY_PORTABLE SignsAndScale PackSignsAndScale(const UnpackedGridBlock& in, int s) {
  uint32_t word = uint32_t{in.scales[s]} << 28;
  for (int i = 0; i < 4; ++i) word |= (in.runs[4 * s + i] & 127) << (7 * i);
  return {static_cast<uint16_t>(word), static_cast<uint16_t>(word >> 16)};
}

ASSAY_PORTABLE void Pack(const UnpackedGridBlock& in, BlockIQ2_XXS& out) {
  const GridIndices<GridIQ2_XXS> indices(in);
  out.d = in.d;
  for (int i = 0; i < 32; ++i) out.subs[i / 4].indices[i % 4] = indices.of[i];
  for (int s = 0; s < 8; ++s) out.subs[s].rest = PackSignsAndScale(in, s);
}

ASSAY_PORTABLE void Pack(const UnpackedGridBlock& in, BlockIQ2_XS& out) {
  const GridIndices<GridIQ2_XS> indices(in);
  out.d = in.d;
  for (int i = 0; i < 32; ++i) out.runs[i] = indices.of[i] | (in.runs[i] & 127) << 9;
  SetNibbles(in.scales, out.codes);
}

ASSAY_PORTABLE void Pack(const UnpackedGridBlock& in, BlockIQ2_S& out) {
  out.d = in.d;
  GridIndices<GridIQ2_S>(in).Split<2>(out.low_indices, out.high_indices);
  for (int i = 0; i < 32; ++i) out.signs[i] = in.runs[i];
  SetNibbles(in.scales, out.codes);
}

ASSAY_PORTABLE void Pack(const UnpackedGridBlock& in, BlockIQ3_XXS& out) {
  const GridIndices<GridIQ3_XXS> indices(in);
  out.d = in.d;
  for (int i = 0; i < 64; ++i) out.indices[i] = indices.of[i];
  for (int s = 0; s < 8; ++s) out.subs[s] = PackSignsAndScale(in, s);
}

ASSAY_PORTABLE void Pack(const UnpackedGridBlock& in, BlockIQ3_S& out) {
  out.d = in.d;
  GridIndices<GridIQ3_S>(in).Split<1>(out.low_indices, out.high_indices);
  for (int i = 0; i < 32; ++i) out.signs[i] = in.runs[i];
  SetNibbles(in.scales, out.codes);
}

}  // namespace assay
