// Products with float weights. multiply-inl.h describes the interface of a slice.
#if defined(ASSAY_CPU_FLOAT_SLICE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_FLOAT_SLICE_INL_H
#undef ASSAY_CPU_FLOAT_SLICE_INL_H
#else
#define ASSAY_CPU_FLOAT_SLICE_INL_H
#endif

#include "kernels/cpu/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <typename Block>
class FloatSlice {
 public:
  using Input = FloatInput;
  static constexpr int kBytes = sizeof(Block) * kQuarter * kPanelRows;

  static HWY_INLINE const Input* Inputs(const PreparedInput& input) { return input.floats; }

  template <int kTokens>
  static HWY_INLINE void Stream(const SliceView& slice, const TileInputs<Input, kTokens>& inputs,
                                TileSums out, Prefetcher& ahead) {
    Multiply<Block, kTokens>(slice.bytes, EndsSpan(slice), inputs, out, ahead);
  }

  HWY_INLINE void Unpack(const SliceView& slice) {
    ends_span_ = EndsSpan(slice);
    for (int column = 0; column < kQuarter; ++column) {
      ASSAY_UNROLLED
      for (int g = 0; g < kGroups; ++g) {
        StoreInts(hn::BitCast(IntTag(), LoadFloatField<Block>(slice.bytes, column, g)),
                  &weights_.bytes[FieldOffset<float>(column, g)]);
      }
    }
  }

  template <int kTokens>
  HWY_INLINE void MultiplyTile(const TileInputs<Input, kTokens>& inputs, TileSums out) const {
    NoPrefetcher none;
    Multiply<BlockF32, kTokens>(weights_.bytes, ends_span_, inputs, out, none);
  }

 private:
  static HWY_INLINE bool EndsSpan(const SliceView& slice) {
    return slice.last || (slice.first_column + kQuarter) % kSpan == 0;
  }

  template <typename Stored, int kTokens, typename Ahead>
  static HWY_INLINE void Multiply(const std::byte* weights, bool ends_span,
                                  const TileInputs<Input, kTokens>& inputs, TileSums out,
                                  Ahead& ahead) {
    constexpr int kUnrolled = 2;
    Tile<Floats, kTokens> chains(Splat(0.0F));
    ASSAY_NOT_UNROLLED
    for (int first = 0; first < kQuarter; first += kUnrolled) {
      ahead.Advance(kUnrolled * kPanelRows * sizeof(Stored));
      ASSAY_UNROLLED
      for (int i = 0; i < kUnrolled; ++i) {
        Floats column[kGroups];
        ASSAY_UNROLLED
        for (int g = 0; g < kGroups; ++g) column[g] = Pinned(LoadFloatField<Stored>(weights, i, g));
        ASSAY_UNROLLED
        for (int t = 0; t < kTokens; ++t) {
          const Floats x = Splat(inputs[t].values[first + i]);
          ASSAY_UNROLLED
          for (int g = 0; g < kGroups; ++g) {
            chains.at[t][g] = hn::MulAdd(column[g], x, chains.at[t][g]);
          }
        }
      }
      weights += FieldOffset<Stored>(kUnrolled, 0);
    }
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kGroups; ++i) {
      const int t = i / kGroups;
      const int g = i % kGroups;
      float* waiting = out.terms + TileSums::Index(t, g);
      const Floats term = hn::Add(LoadFloats(waiting), chains.at[t][g]);
      if (ends_span) out.AddTerm(t, g, term, Splat(1.0F));
      StoreFloats(ends_span ? Splat(0.0F) : term, waiting);
    }
  }

  UnpackedSlice weights_;
  bool ends_span_;
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
