// Products with super-blocks. multiply-inl.h describes the interface of a slice.
#if defined(ASSAY_CPU_SUPER_BLOCK_SLICE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_SUPER_BLOCK_SLICE_INL_H
#undef ASSAY_CPU_SUPER_BLOCK_SLICE_INL_H
#else
#define ASSAY_CPU_SUPER_BLOCK_SLICE_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <typename Block>
class SuperBlockSlice {
 public:
  using Input = SuperBlockInput;
  static constexpr int kBytes = PackedBytes(Block::kForm, kSpan) * kPanelRows;

  // GCC compiles an implicit constructor for the baseline, where those of NEON vectors cannot
  // inline.
  HWY_INLINE SuperBlockSlice() {}

  static HWY_INLINE const Input* Inputs(const PreparedInput& input) { return input.super_blocks; }

  template <int kTokens>
  static HWY_INLINE void Stream(const SliceView& slice, const TileInputs<Input, kTokens>& inputs,
                                TileSums out, Prefetcher& ahead) {
    Scales scales;
    ahead.Advance(kLevelsOffset);
    UnpackScales(slice.bytes, scales);
    Tile<Ints, kTokens> dots(Splat(0));
    AddSubBlocks<kPacked>(scales, slice.bytes + kLevelsOffset, inputs, dots, ahead);
    Finish(scales, dots, inputs, out);
  }

  HWY_INLINE void Unpack(const SliceView& slice) {
    UnpackScales(slice.bytes, scales_);
    for (int run = 0; run < kSpanRuns; ++run) {
      UnpackRun<kPacked>(slice.bytes + kLevelsOffset, run, levels_);
    }
    if constexpr (kFolds) Fold();
  }

  template <int kTokens>
  HWY_INLINE void MultiplyTile(const TileInputs<Input, kTokens>& inputs, TileSums out) const {
    Tile<Ints, kTokens> dots(Splat(0));
    if constexpr (kFolds) {
      ASSAY_NOT_UNROLLED
      for (int run = 0; run < kSpanRuns; ++run) {
        AddWords<FoldedDot, kRunWords>(RunLevels<UnpackedSlice::kFormat>(levels_.bytes, run),
                                       inputs, run, 0, dots);
      }
    } else {
      NoPrefetcher none;
      AddSubBlocks<UnpackedSlice::kFormat>(scales_, levels_.bytes, inputs, dots, none);
    }
    Finish(scales_, dots, inputs, out);
  }

 private:
  static constexpr LevelFormat kPacked = {Block::kForm.level_bits, Block::kForm.codebook};
  static constexpr Form kForm = Block::kForm.LookedUp();
  static constexpr int kSubs = SubBlocks(kForm);
  static constexpr int kSubWords = kForm.sub_size / 4;
  static constexpr int kCodesOffset = (kForm.has_min ? 2 : 1) * kHalfBytes;
  static constexpr int kLevelsOffset = kCodesOffset + CodePlanes(kForm).packed_words() * kWordBytes;
  using Dot = LevelDot<kForm.level_bits>;

  // Where scale * (level - zero) + kFoldBias fits a byte, a whole span is one dot product.
  static constexpr bool kFolds =
      kHasByteDot && kForm.level_bits + kForm.scale_bits <= (kForm.has_min ? 7 : 9);
  static constexpr int kFoldBias = kForm.has_min ? 0 : 127;
  using FoldedDot = LevelDot<kForm.has_min ? 7 : 8>;

  struct Scales {
    HWY_INLINE Scales() {}

    Ints multipliers[kSubs][kGroups];
    // What multiplies each sub-block's sum of activations, in 16-bit pairs: its min, or else what
    // the dot product counts too much of each activation.
    Ints sides[kSubs / 2][kGroups];
    Floats d[kGroups];
    Floats dmin[kGroups];
  };

  static HWY_INLINE Ints CodePair(const std::byte* slice, int pair, int group) {
    const Ints word = UnpackWord<kForm.scale_bits, CodePlanes(kForm).words>(slice + kCodesOffset,
                                                                            pair / 2, group);
    return hn::And(Shifted(word, pair % 2 * -8), Splat(0x00ff00ff));
  }

  static HWY_INLINE void UnpackScales(const std::byte* slice, Scales& out) {
    ASSAY_NOT_UNROLLED
    for (int g = 0; g < kGroups; ++g) {
      out.d[g] = LoadD<Block>(slice, 0, g);
      if constexpr (kForm.has_min) out.dmin[g] = LoadFloatField<BlockF16>(slice, 1, g);
      ASSAY_UNROLLED
      for (int pair = 0; pair < kSubs / 2; ++pair) {
        Ints scales = CodePair(slice, pair, g);
        Ints first = hn::And(scales, Splat(0xffff));
        if constexpr (kForm.has_min) {
          out.sides[pair][g] = CodePair(slice, kSubs / 2 + pair, g);
        } else {
          scales = AsInts(hn::Sub(AsShorts(scales), hn::Set(ShortTag(), ScaleBias(kForm))));
          first = hn::Sub(first, Splat(ScaleBias(kForm)));
          out.sides[pair][g] =
              AsInts(hn::Mul(AsShorts(scales), hn::Set(ShortTag(), kForm.zero - Dot::kBias)));
        }
        out.multipliers[2 * pair][g] = Dot::Multiplier(first);
        out.multipliers[2 * pair + 1][g] = Dot::Multiplier(hn::ShiftRight<16>(scales));
      }
    }
  }

  // Each byte's result fits it, so one 32-bit product serves four.
  HWY_INLINE void Fold() {
    constexpr int32_t kEachByte = 0x01010101;
    for (int sub = 0; sub < kSubs; ++sub) {
      ASSAY_UNROLLED
      for (int g = 0; g < kGroups; ++g) {
        ASSAY_UNROLLED
        for (int i = 0; i < kSubWords; ++i) {
          std::byte* word = &levels_.bytes[FieldOffset<int32_t>(sub * kSubWords + i, g)];
          const Ints levels = hn::Sub(LoadInts(word), Splat(kForm.zero * kEachByte));
          StoreInts(
              Dot::AddScaled(Splat(kFoldBias * kEachByte), levels, scales_.multipliers[sub][g]),
              word);
        }
        if constexpr (!kForm.has_min) {
          scales_.sides[sub / 2][g] = AsInts(hn::Set(ShortTag(), kFoldBias - FoldedDot::kBias));
        }
      }
    }
  }

  template <LevelFormat kFormat, int kTokens, typename Ahead>
  static HWY_INLINE void AddSubBlocks(const Scales& scales, const std::byte* levels,
                                      const TileInputs<Input, kTokens>& inputs,
                                      Tile<Ints, kTokens>& dots, Ahead& ahead) {
    constexpr int kSteps = std::min(Dot::kSteps, kSubWords);
    ASSAY_NOT_UNROLLED
    for (int run = 0; run < kSpanRuns; ++run) {
      ahead.Advance(RunBytes(kFormat.bits));
      ASSAY_UNROLLED
      for (int first = 0; first < kRunWords; first += kSteps) {
        Tile<Ints, kTokens> partial(Splat(0));
        AddWords<Dot, kSteps>(RunLevels<kFormat>(levels, run), inputs, run, first, partial);
        const int sub = run * (kRunWords / kSubWords) + first / kSubWords;
        ASSAY_UNROLLED
        for (int i = 0; i < kTokens * kGroups; ++i) {
          const int t = i / kGroups;
          const int g = i % kGroups;
          dots.at[t][g] =
              Dot::AddScaled(dots.at[t][g], partial.at[t][g], scales.multipliers[sub][g]);
        }
      }
    }
  }

  // SuperBlockTerm() of product.h.
  template <int kTokens>
  static HWY_INLINE void Finish(const Scales& scales, const Tile<Ints, kTokens>& dots,
                                const TileInputs<Input, kTokens>& inputs, TileSums out) {
    ASSAY_UNROLLED
    for (int t = 0; t < kTokens; ++t) {
      const int16_t* sums = kSubs == 16 ? inputs[t].sums_of_16 : inputs[t].sums_of_32;
      Tile<Ints, 1> sides(Splat(0));
      ASSAY_UNROLLED
      for (int pair = 0; pair < kSubs / 2; ++pair) {
        const Ints two_sums = SplatWord(&sums[2 * pair]);
        ASSAY_UNROLLED
        for (int g = 0; g < kGroups; ++g) {
          sides.at[0][g] = AddShortProducts(sides.at[0][g], two_sums, scales.sides[pair][g]);
        }
      }
      const Floats step = Splat(inputs[t].step);
      ASSAY_UNROLLED
      for (int g = 0; g < kGroups; ++g) {
        const Ints dot = kForm.has_min ? dots.at[t][g] : hn::Sub(dots.at[t][g], sides.at[0][g]);
        Floats term = hn::Mul(scales.d[g], ToFloats(dot));
        if constexpr (kForm.has_min) {
          term = hn::NegMulAdd(scales.dmin[g], ToFloats(sides.at[0][g]), term);
        }
        out.AddTerm(t, g, term, step);
      }
    }
  }

  UnpackedSlice levels_;
  Scales scales_;
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
