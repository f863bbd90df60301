// Products with small blocks. multiply-inl.h describes the interface of a slice.
#if defined(ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#undef ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#else
#define ASSAY_CPU_SMALL_BLOCK_SLICE_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <typename Block>
class SmallBlockSlice {
 public:
  using Input = SmallBlockInput;
  static constexpr int kBytes = PackedBytes(Block::kForm, kSpan) * kPanelRows;

  static HWY_INLINE const Input* Inputs(const PreparedInput& input) { return input.small_blocks; }

  template <int kTokens>
  static HWY_INLINE void Stream(const SliceView& slice, const TileInputs<Input, kTokens>& inputs,
                                TileSums out, Prefetcher& ahead) {
    const int runs = slice.columns / kRunSize;
    Multiply<kPacked, Block, kTokens>(slice.bytes, Levels(slice), runs, inputs, out, ahead);
  }

  HWY_INLINE void Unpack(const SliceView& slice) {
    runs_ = slice.columns / kRunSize;
    const int ds = runs_ * kRunSubs * kGroups;
    for (int i = 0; i < ds; ++i) {
      StoreFloats(LoadD<Block>(slice.bytes, 0, i), &scales_[i * kLanes]);
      if constexpr (kForm.has_min) {
        StoreFloats(LoadMin<Block>(slice.bytes, runs_, 0, i), &scales_[(ds + i) * kLanes]);
      }
    }
    for (int run = 0; run < runs_; ++run) UnpackRun<kPacked>(Levels(slice), run, levels_);
  }

  template <int kTokens>
  HWY_INLINE void MultiplyTile(const TileInputs<Input, kTokens>& inputs, TileSums out) const {
    NoPrefetcher none;
    Multiply<UnpackedSlice::kFormat, BlockF32, kTokens>(reinterpret_cast<const std::byte*>(scales_),
                                                        levels_.bytes, runs_, inputs, out, none);
  }

 private:
  static constexpr LevelFormat kPacked = {Block::kForm.level_bits, Block::kForm.codebook};
  static constexpr Form kForm = Block::kForm.LookedUp();
  static constexpr int kRunSubs = kRunSize / kForm.sub_size;
  static constexpr int kSubWords = kRunWords / kRunSubs;
  static constexpr int kRunScales = kRunSubs * (kForm.has_min ? 2 : 1);
  using Dot = LevelDot<kForm.level_bits>;

  static HWY_INLINE const std::byte* Levels(const SliceView& slice) {
    constexpr int kScaleBytes = DBytes(kForm) * kPanelRows + (kForm.has_min ? kHalfBytes : 0);
    return slice.bytes + slice.columns / kForm.sub_size * kScaleBytes;
  }

  // A d, as a Block packs it or as a float32.
  template <typename Scale>
  static HWY_INLINE Floats LoadScale(const std::byte* scales, int index, int group) {
    if constexpr (std::is_same_v<Scale, Block>) {
      return LoadD<Block>(scales, index, group);
    } else {
      return LoadFloatField<Scale>(scales, index, group);
    }
  }

  template <typename Scale>
  static HWY_INLINE Floats LoadMin(const std::byte* scales, int runs, int index, int group) {
    if constexpr (std::is_same_v<Scale, Block>) {
      const std::byte* mins = scales + runs * kRunSubs * DBytes(kForm) * kPanelRows;
      return LoadFloatField<BlockF16>(mins, index, group);
    } else {
      return LoadFloatField<Scale>(scales, runs * kRunSubs + index, group);
    }
  }

  static HWY_INLINE int32_t SumOf(const Input& input, int sub) {
    return kRunSubs == 1 ? input.sums[sub] : input.sums_of_16[sub];
  }

  // The exact sums of (level - zero) * activation over the weights of one d.
  template <LevelFormat kFormat, int kTokens>
  static HWY_INLINE void SumSub(const std::byte* levels, const TileInputs<Input, kTokens>& inputs,
                                int run, int part, Tile<Ints, kTokens>& dots) {
    ASSAY_UNROLLED
    for (int t = 0; t < kTokens; ++t) {
      dots.Fill(t, Splat(SumOf(inputs[t], run * kRunSubs + part) * (Dot::kBias - kForm.zero)));
    }
    if constexpr (Dot::kHalves) {
      constexpr int kSteps = std::min(Dot::kSteps, kSubWords);
      ASSAY_UNROLLED
      for (int first = 0; first < kSubWords; first += kSteps) {
        Tile<Ints, kTokens> partial(Splat(0));
        AddWords<Dot, kSteps>(RunLevels<kFormat>(levels, run), inputs, run,
                              part * kSubWords + first, partial);
        ASSAY_UNROLLED
        for (int i = 0; i < kTokens * kGroups; ++i) {
          Ints& dot = dots.at[i / kGroups][i % kGroups];
          dot =
              Dot::AddScaled(dot, partial.at[i / kGroups][i % kGroups], Dot::Multiplier(Splat(1)));
        }
      }
    } else {
      AddWords<Dot, kSubWords>(RunLevels<kFormat>(levels, run), inputs, run, part * kSubWords,
                               dots);
    }
  }

  template <LevelFormat kFormat, typename Scale, int kTokens, typename Ahead>
  static HWY_INLINE void Multiply(const std::byte* scales, const std::byte* levels, int runs,
                                  const TileInputs<Input, kTokens>& inputs, TileSums out,
                                  Ahead& ahead) {
    Tile<Floats, kTokens> terms(Splat(0.0F));
    ASSAY_NOT_UNROLLED
    for (int run = 0; run < runs; ++run) {
      ahead.Advance(kBytes / kSpanRuns);
      ASSAY_UNROLLED
      for (int part = 0; part < kRunSubs; ++part) {
        const int sub = run * kRunSubs + part;
        Tile<Ints, kTokens> dots(Splat(0));
        SumSub<kFormat>(levels, inputs, run, part, dots);
        ASSAY_UNROLLED
        for (int i = 0; i < kTokens * kGroups; ++i) {
          const int t = i / kGroups;
          const int g = i % kGroups;
          const float step = inputs[t].steps[run];
          Floats& term = terms.at[t][g];
          term = AddSmallBlocks(term, LoadScale<Scale>(scales, sub, g), dots.at[t][g], step);
          if constexpr (kForm.has_min) {
            term = AddSmallBlocks(term, LoadMin<Scale>(scales, runs, sub, g),
                                  Splat(SumOf(inputs[t], sub)), step);
          }
        }
      }
    }
    out.AddTerms(terms);
  }

  UnpackedSlice levels_;
  float scales_[kSpanRuns * kRunScales * kPanelRows];
  int runs_;
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
