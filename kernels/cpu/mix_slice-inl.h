// Products with types 105 and 106, whose 16-bit values take two products of bytes.
// multiply-inl.h describes the interface of a slice.
#if defined(ASSAY_CPU_MIX_SLICE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_MIX_SLICE_INL_H
#undef ASSAY_CPU_MIX_SLICE_INL_H
#else
#define ASSAY_CPU_MIX_SLICE_INL_H
#endif

#include "kernels/arithmetic/mix.h"
#include "kernels/cpu/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <typename Block>
class MixSlice {
 public:
  using Input = SmallBlockInput;
  static constexpr int kBytes = PackedBytes(Block::kForm, kSpan) * kPanelRows;

  static HWY_INLINE const Input* Inputs(const PreparedInput& input) { return input.small_blocks; }

  template <int kTokens>
  static HWY_INLINE void Stream(const SliceView& slice, const TileInputs<Input, kTokens>& inputs,
                                TileSums out, Prefetcher& ahead) {
    const Packed packed(slice);
    Multiply(packed, inputs, ByteSums<Packed, kTokens>{packed, inputs}, out, ahead);
  }

  HWY_INLINE void Unpack(const SliceView& slice) {
    const Packed packed(slice);
    unpacked_.runs = packed.runs;
    for (int run = 0; run < packed.runs; ++run) {
      ASSAY_NOT_UNROLLED
      for (int g = 0; g < kGroups; ++g) {
        ASSAY_UNROLLED
        for (int i = 0; i < kRunWords; ++i) {
          const size_t at = FieldOffset<int32_t>(run * kRunWords + i, g);
          const Ints high = packed.Word(kHigh, run, i, g);
          const Ints low = packed.Word(kLow, run, i, g);
          StoreInts(kHasByteDot ? high : Joined(Shifted(high, 8), low),
                    &unpacked_.planes[0].bytes[at]);
          StoreInts(kHasByteDot ? low : Joined(high, Shifted(low, -8)),
                    &unpacked_.planes[1].bytes[at]);
        }
        for (int sub = 2 * run; sub < 2 * run + 2; ++sub) {
          StoreFloats(packed.D(sub, g), &unpacked_.d[sub][g * kLanes]);
        }
      }
    }
  }

  template <int kTokens>
  HWY_INLINE void MultiplyTile(const TileInputs<Input, kTokens>& inputs, TileSums out) const {
    NoPrefetcher none;
    if constexpr (kHasByteDot) {
      Multiply(unpacked_, inputs, ByteSums<Unpacked, kTokens>{unpacked_, inputs}, out, none);
    } else {
      Multiply(unpacked_, inputs, ShortSums<kTokens>(unpacked_, inputs), out, none);
    }
  }

 private:
  // Both are unsigned: a value is 256 * (high - kHighZero) + low.
  enum Limb { kHigh, kLow };
  static constexpr int kHighZero = 128;
  static constexpr int kSubWords = Block::kForm.sub_size / 4;
  static constexpr int kBits = Block::kForm.level_bits;
  using Dot = LevelDot<8>;

  struct Packed {
    HWY_INLINE explicit Packed(const SliceView& slice)
        : scales(slice.bytes),
          runs(slice.columns / kRunSize),
          codes(scales + 2 * runs * kPanelRows),
          units{slice.levels->units[0] * kByteScaleUnit, slice.levels->units[1] * -kByteScaleUnit} {
      memcpy(tables[kHigh], slice.levels->high, sizeof(tables[kHigh]));
      memcpy(tables[kLow], slice.levels->low, sizeof(tables[kLow]));
      for (uint8_t& high : tables[kHigh]) high += kHighZero;
    }

    HWY_INLINE Ints SelectsSecond(int sub, int group) const {
      const auto* at = reinterpret_cast<const int8_t*>(scales + FieldOffset<int8_t>(sub, group));
      return hn::ShiftRight<8>(
          hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<int8_t, IntTag>(), at)));
    }

    HWY_INLINE Floats D(int sub, int group) const {
      const Floats second = hn::BitCast(FloatTag(), SelectsSecond(sub, group));
      return hn::Mul(LoadByteScales(scales, sub, group),
                     hn::IfVecThenElse(second, Splat(units[1]), Splat(units[0])));
    }

    HWY_INLINE Ints Word(int limb, int run, int index, int group) const {
      const Ints book =
          hn::And(SelectsSecond(2 * run + index / kSubWords, group), Splat(0x08080808));
      const Ints word = UnpackWord<kBits>(codes + run * RunBytes(kBits), index, group);
      return LookUp(tables[limb], hn::Or(word, book));
    }

    const std::byte* scales;
    int runs;
    const std::byte* codes;
    float units[2];  // The second is negated, as its scales are.
    alignas(16) uint8_t tables[2][16];
  };

  // The planes are the two limbs. Without a product of bytes they are the whole values of the even
  // and of the odd columns, which halves the work.
  struct Unpacked {
    HWY_INLINE Floats D(int sub, int group) const { return LoadFloats(&d[sub][group * kLanes]); }

    HWY_INLINE Ints Word(int plane, int run, int index, int group) const {
      return RunLevels<UnpackedSlice::kFormat>(planes[plane].bytes, run).Word(index, group);
    }

    UnpackedSlice planes[2];
    float d[2 * kSpanRuns][kPanelRows];
    int runs;
  };

  template <typename Source>
  struct PlaneOfRun {
    const Source& source;
    int plane;
    int run;

    HWY_INLINE Ints Word(int index, int group) const {
      return source.Word(plane, run, index, group);
    }
  };

  // Signed 16-bit values, from the upper bytes of `high` and the lower ones of `low`.
  static HWY_INLINE Ints Joined(Ints high, Ints low) {
    return hn::Xor(hn::IfVecThenElse(Splat(0x00ff00ff), low, high), Splat(~0x7fff7fff));
  }

  // Both of these give the exact sums of value * activation over one half of a run.
  template <typename Source, int kTokens>
  struct ByteSums {
    const Source& source;
    const TileInputs<Input, kTokens>& inputs;

    HWY_INLINE void Sum(int run, int part, Tile<Ints, kTokens>& dots) const {
      const int sub = 2 * run + part;
      ASSAY_UNROLLED
      for (int t = 0; t < kTokens; ++t) {
        dots.Fill(t, Splat(inputs[t].sums_of_16[sub] * (Dot::kBias - kHighZero)));
      }
      AddWords<Dot, kSubWords>(PlaneOfRun<Source>{source, kHigh, run}, inputs, run,
                               part * kSubWords, dots);
      ASSAY_UNROLLED
      for (int i = 0; i < kTokens * kGroups; ++i) {
        Ints& dot = dots.at[i / kGroups][i % kGroups];
        dot = hn::Add(Shifted(dot, 8), Splat(inputs[i / kGroups].sums_of_16[sub] * Dot::kBias));
      }
      AddWords<Dot, kSubWords>(PlaneOfRun<Source>{source, kLow, run}, inputs, run, part * kSubWords,
                               dots);
    }
  };

  template <int kTokens>
  class ShortSums {
   public:
    HWY_INLINE ShortSums(const Unpacked& source, const TileInputs<Input, kTokens>& inputs)
        : source_(source) {
      for (int t = 0; t < kTokens; ++t) {
        for (int i = 0; i < kSpan; i += sizeof(Ints)) {
          const Ints bytes = LoadInts(&inputs[t].bytes[i]);
          StoreInts(EvenBytes(bytes), &planes_[0][t].bytes[i]);
          StoreInts(OddBytes(bytes), &planes_[1][t].bytes[i]);
        }
      }
    }

    HWY_INLINE void Sum(int run, int part, Tile<Ints, kTokens>& dots) const {
      ASSAY_UNROLLED
      for (int plane = 0; plane < 2; ++plane) {
        TileInputs<Plane, kTokens> inputs;
        for (int t = 0; t < kTokens; ++t) inputs.at[t] = &planes_[plane][t];
        AddWords<ShortSums, kSubWords>(PlaneOfRun<Unpacked>{source_, plane, run}, inputs, run,
                                       part * kSubWords, dots);
      }
    }

    static HWY_INLINE Ints Add(Ints sum, Ints values, Ints activations) {
      return AddShortProducts(sum, values, activations);
    }

   private:
    struct alignas(64) Plane {
      int8_t bytes[kSpan];
    };

    Plane planes_[2][kTokens];
    const Unpacked& source_;
  };

  template <typename Source, int kTokens, typename Sums, typename Ahead>
  static HWY_INLINE void Multiply(const Source& source, const TileInputs<Input, kTokens>& inputs,
                                  const Sums& sums, TileSums out, Ahead& ahead) {
    Tile<Floats, kTokens> terms(Splat(0.0F));
    ASSAY_NOT_UNROLLED
    for (int run = 0; run < source.runs; ++run) {
      ahead.Advance(kBytes / kSpanRuns);
      ASSAY_UNROLLED
      for (int part = 0; part < 2; ++part) {
        const int sub = 2 * run + part;
        Tile<Ints, kTokens> dots(Splat(0));
        sums.Sum(run, part, dots);
        ASSAY_UNROLLED
        for (int i = 0; i < kTokens * kGroups; ++i) {
          const int t = i / kGroups;
          const int g = i % kGroups;
          terms.at[t][g] =
              AddSmallBlocks(terms.at[t][g], source.D(sub, g), dots.at[t][g], inputs[t].steps[run]);
        }
      }
    }
    out.AddTerms(terms);
  }

  Unpacked unpacked_;
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
