// Products with small blocks. multiply-inl.h describes the interface of a slice.
#if defined(ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#undef ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#else
#define ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <typename Block>
class SmallBlockSlice {
 public:
  using Input = SmallBlockInput;
  static constexpr int kBytes = sizeof(Block) * kSpanRuns * kPanelRows;

  static HWY_INLINE const Input* Inputs(const PreparedInput& input) { return input.small_blocks; }

  template <int kTokens>
  static HWY_INLINE void Stream(const SliceView& slice, const Input* inputs, TileSums out,
                                Prefetcher& ahead) {
    const int blocks = slice.columns / kRunSize;
    Multiply<kLevelBits, BlockF16, kTokens>(slice.bytes, Levels(slice), blocks, inputs, out, ahead);
  }

  HWY_INLINE void Unpack(const SliceView& slice) {
    blocks_ = slice.columns / kRunSize;
    for (int i = 0; i < blocks_ * kScales * kGroups; ++i) {
      StoreFloats(LoadFloatField<BlockF16>(slice.bytes, 0, i), &scales_[i * kLanes]);
    }
    for (int b = 0; b < blocks_; ++b) UnpackRun<kLevelBits>(Levels(slice), b, levels_);
  }

  template <int kTokens>
  HWY_INLINE void MultiplyTile(const Input* inputs, TileSums out) const {
    NoPrefetcher none;
    Multiply<UnpackedSlice::kBits, BlockF32, kTokens>(reinterpret_cast<const std::byte*>(scales_),
                                                      levels_.bytes, blocks_, inputs, out, none);
  }

 private:
  static constexpr Form kForm = Block::kForm;
  static constexpr int kLevelBits = kForm.level_bits;
  static constexpr int kScales = kForm.has_min ? 2 : 1;
  using Dot = LevelDot<kLevelBits>;

  static HWY_INLINE const std::byte* Levels(const SliceView& slice) {
    return slice.bytes + slice.columns / kRunSize * kScales * kHalfBytes;
  }

  // The exact sums of (level - zero) * activation over one block.
  template <int kBits, int kTokens>
  static HWY_INLINE void SumBlock(const std::byte* levels, const Input* inputs, int block,
                                  Tile<Ints, kTokens>& dots) {
    ASSAY_UNROLLED
    for (int t = 0; t < kTokens; ++t) {
      const Ints offset = Splat(inputs[t].sums[block] * (Dot::kBias - kForm.zero));
      ASSAY_UNROLLED
      for (int g = 0; g < kGroups; ++g) dots.at[t][g] = offset;
    }
    if constexpr (Dot::kHalves) {
      constexpr int kSteps = std::min(Dot::kSteps, kRunWords);
      ASSAY_UNROLLED
      for (int first = 0; first < kRunWords; first += kSteps) {
        Tile<Ints, kTokens> partial(Splat(0));
        AddWords<Dot, kBits, kSteps>(levels, inputs, block, first, partial);
        ASSAY_UNROLLED
        for (int i = 0; i < kTokens * kGroups; ++i) {
          Ints& dot = dots.at[i / kGroups][i % kGroups];
          dot =
              Dot::AddScaled(dot, partial.at[i / kGroups][i % kGroups], Dot::Multiplier(Splat(1)));
        }
      }
    } else {
      AddWords<Dot, kBits, kRunWords>(levels, inputs, block, 0, dots);
    }
  }

  template <int kBits, typename Scale, int kTokens, typename Ahead>
  static HWY_INLINE void Multiply(const std::byte* scales, const std::byte* levels, int blocks,
                                  const Input* inputs, TileSums out, Ahead& ahead) {
    Tile<Floats, kTokens> terms(Splat(0.0F));
    ASSAY_NOT_UNROLLED
    for (int b = 0; b < blocks; ++b) {
      ahead.Advance(kBytes / kSpanRuns);
      Tile<Ints, kTokens> dots(Splat(0));
      SumBlock<kBits>(levels, inputs, b, dots);
      // AddSmallBlock() and AddSmallBlockMin() of product.h.
      ASSAY_UNROLLED
      for (int i = 0; i < kTokens * kGroups; ++i) {
        const int t = i / kGroups;
        const int g = i % kGroups;
        const Floats step = Splat(inputs[t].steps[b]);
        Floats& term = terms.at[t][g];
        term = hn::MulAdd(LoadFloatField<Scale>(scales, b, g),
                          hn::Mul(ToFloats(dots.at[t][g]), step), term);
        if constexpr (kForm.has_min) {
          term = hn::MulAdd(LoadFloatField<Scale>(scales, blocks + b, g),
                            hn::Mul(ToFloats(Splat(inputs[t].sums[b])), step), term);
        }
      }
    }
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kGroups; ++i) {
      out.AddTerm(i / kGroups, i % kGroups, terms.at[i / kGroups][i % kGroups], Splat(1.0F));
    }
  }

  UnpackedSlice levels_;
  float scales_[kSpanRuns * kScales * kPanelRows];
  int blocks_;
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
