// The one layout of weights on the GPU, derived from a type's Form.
//
// A matrix is [rows / 8][spans] units, padded with zeros. In a unit, each quad of a warp has one
// row and each of its lanes 64 consecutive weights: a Quarter. The lanes' words are interleaved, so
// that a warp loads a unit with coalesced reads.
#pragma once

#include "kernels/arithmetic/product.h"
#include "kernels/blocks/block_types.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

ASSAY_PORTABLE int SpansOf(int columns) { return DivideUp(columns, kSpan); }

ASSAY_DEVICE float HalfOf(uint32_t word, int index) { return HalfToFloat(word >> 16 * index); }

template <typename Block>
class Quarter {
 public:
  static constexpr bool kFloat = Block::kForm.family == Family::kFloat;
  static constexpr bool kSuper = Block::kForm.family == Family::kSuperBlock;
  static constexpr bool kHasMin = Block::kForm.has_min;
  static constexpr int kZero = Block::kForm.zero;
  static constexpr int kLevelBits = kFloat ? 8 * sizeof(Block) : Block::kForm.level_bits;
  static constexpr int kScaleBits = Block::kForm.scale_bits;
  static constexpr int kSubs = kQuarter / Block::kForm.sub_size;
  static constexpr int kLevelWords = kQuarter / 4;

 private:
  // Levels are split into two planes whose widths are powers of two.
  static constexpr int kLowBits = 1 << (31 - __builtin_clz(kLevelBits));
  static constexpr int kHighBits = kLevelBits - kLowBits;
  static constexpr int kCodesAt = 2 * kLevelBits;
  // A super-block's d and dmin take the spare byte of its four code words, if there is one.
  static constexpr bool kFolded = kSuper && kSubs * kScaleBits * (1 + kHasMin) <= 24;
  static constexpr bool kHeaderApart = kSuper && !kFolded;

 public:
  static constexpr int kWords = kCodesAt + (kFloat ? 0 : kSuper ? 1 : 1 + kHasMin);
  static constexpr int kUnitBytes = 4 * (kWarpLanes * kWords + kStripRows * kHeaderApart);

  // `lane` is 4 * row + quarter.
  ASSAY_DEVICE void Load(const std::byte* unit, int lane) {
    ForEachRun(lane, [&](auto count, int offset, uint32_t* words) {
      LoadOnce<decltype(count)::value>(unit + offset, words);
    });
  }

  ASSAY_DEVICE void Store(std::byte* unit, int lane) {
    ForEachRun(lane, [&](int count, int offset, const uint32_t* words) {
      for (int i = 0; i < count; ++i) reinterpret_cast<uint32_t*>(unit + offset)[i] = words[i];
    });
  }

  // Takes the weights from `first` onwards of a row as its file has it.
  ASSAY_DEVICE void Pack(const Block* row, int first, int columns) {
    *this = {};
    constexpr int kSize = Block::kForm.block_size;
    for (int i = 0; i < min(kQuarter, columns - first); ++i) {
      const Block& block = row[(first + i) / kSize];
      const int at = (first + i) % kSize;
      if constexpr (kFloat) {
        memcpy(reinterpret_cast<Block*>(words_) + i, &block, sizeof(Block));
      } else {
        PutLevel<kLowBits>(0, i, block.Level(at) & ((1 << kLowBits) - 1));
        PutLevel<kHighBits>(2 * kLowBits, i, block.Level(at) >> kLowBits);
        if (i % (kQuarter / kSubs) == 0) PutScales(block, at, i * kSubs / kQuarter);
      }
    }
  }

  // Float types.
  ASSAY_DEVICE float Value(int i) const {
    const uint32_t bits = words_[i * kLevelBits / 32] >> i * kLevelBits % 32;
    Block block;
    memcpy(&block, &bits, sizeof(block));
    return block.Value();
  }

  // The levels of weights 4 * word onwards, a byte each.
  ASSAY_DEVICE uint32_t Levels(int word) const {
    return Plane<kLowBits>(0, word, 0) | Plane<kHighBits>(2 * kLowBits, word, kLowBits);
  }

  // Small blocks.
  ASSAY_DEVICE uint32_t BothD() const { return words_[kCodesAt]; }
  ASSAY_DEVICE uint32_t BothMins() const { return kHasMin ? words_[kWords - 1] : 0; }

  // Super-blocks.
  ASSAY_DEVICE int Scale(int sub) const {
    const uint32_t top = words_[kCodesAt] << (32 - (sub + 1) * kScaleBits);
    return kHasMin ? top >> (32 - kScaleBits) : static_cast<int>(top) >> (32 - kScaleBits);
  }
  ASSAY_DEVICE int Min(int sub) const { return kHasMin ? Scale(kSubs + sub) : 0; }

  // The halves d and dmin. Called by a whole warp.
  ASSAY_DEVICE uint32_t Header() const {
    if constexpr (kHeaderApart) return header_;
    return ReduceSum<4>(words_[kCodesAt] >> 24 << 8 * QuadLane());
  }

 private:
  template <typename Visit>
  ASSAY_DEVICE void ForEachRun(int lane, Visit visit) {
    const auto run = [&](auto count, int word) {
      visit(count, 4 * (kWarpLanes * word + count * lane), &words_[word]);
    };
#pragma unroll
    for (int word = 0; word + 4 <= kWords; word += 4) run(std::integral_constant<int, 4>{}, word);
    if constexpr (kWords % 4 >= 2) run(std::integral_constant<int, 2>{}, kWords / 4 * 4);
    if constexpr (kWords % 2 == 1) run(std::integral_constant<int, 1>{}, kWords - 1);
    if constexpr (kHeaderApart) {
      visit(std::integral_constant<int, 1>{}, 4 * (kWarpLanes * kWords + lane / 4), &header_);
    }
  }

  // A plane is 2 * kBits words. Each holds several words of levels, so a shift and a mask give one.
  template <int kBits>
  ASSAY_DEVICE uint32_t Plane(int start, int word, int to_bit) const {
    if constexpr (kBits == 0) {
      return 0;
    } else {
      const uint32_t raw = words_[start + word % (2 * kBits)];
      const int shift = word / (2 * kBits) * kBits - to_bit;
      constexpr uint32_t kMask = ((1U << kBits) - 1) * 0x01010101;
      return (shift >= 0 ? raw >> shift : raw << -shift) & kMask << to_bit;
    }
  }

  template <int kBits>
  ASSAY_DEVICE void PutLevel(int start, int i, uint32_t bits) {
    if constexpr (kBits > 0) {
      words_[start + i / 4 % (2 * kBits)] |= bits << (i % 4 * 8 + i / 4 / (2 * kBits) * kBits);
    }
  }

  ASSAY_DEVICE void PutScales(const Block& block, int at, int sub) {
    if constexpr (kSuper) {
      const int block_sub = at * kSubs / kQuarter;
      words_[kCodesAt] |= (block.Scale(block_sub) & ((1U << kScaleBits) - 1)) << sub * kScaleBits;
      header_ = block.d;
      if constexpr (kHasMin) {
        words_[kCodesAt] |= uint32_t(block.Min(block_sub)) << (kSubs + sub) * kScaleBits;
        header_ |= uint32_t{block.dmin} << 16;
      }
      if constexpr (kFolded) words_[kCodesAt] |= header_ >> at / kQuarter * 8 << 24;
    } else {
      words_[kCodesAt] |= uint32_t{block.d} << 16 * sub;
      if constexpr (kHasMin) words_[kCodesAt + 1] |= uint32_t{block.min} << 16 * sub;
    }
  }

  uint32_t words_[kWords];
  uint32_t header_;
};

template <typename Block>
ASSAY_DEVICE const std::byte* StripOf(const Matrix& matrix, int strip) {
  return matrix.packed + int64_t{strip} * SpansOf(matrix.columns) * Quarter<Block>::kUnitBytes;
}

}  // namespace assay::cuda
