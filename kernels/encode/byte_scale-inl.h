// Types 100 to 107, whose scales are 7-bit floats with eight steps to an octave. So few are worth
// trying that the trials are made at the scales themselves.
#if defined(ASSAY_BYTE_SCALE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_BYTE_SCALE_INL_H
#undef ASSAY_BYTE_SCALE_INL_H
#else
#define ASSAY_BYTE_SCALE_INL_H
#endif

#include <cstddef>
#include <type_traits>

#include "kernels/blocks/unpacked.h"
#include "kernels/encode/group-inl.h"

ASSAY_LANES_BEGIN

// The power of two whose last place, as a float, is that of `scale` as a scale byte.
ASSAY_LANES_FN Floats ByteScaleRounder(Floats scale) {
  return Max(FromBits(ToBits(scale) & 0x7f800000U), 0x1p-7F) * 0x1p20F;
}

ASSAY_LANES_FN Floats RoundToByteScale(Floats scale) {
  const Floats held = Min(Max(scale, 0.0F), kLargestByteScale);
  const Floats rounder = ByteScaleRounder(held);
  return (held + rounder) - rounder;
}

ASSAY_LANES_FN Floats RoundUpToByteScale(Floats scale) {
  const Floats nearest = RoundToByteScale(scale);
  return IfLess(nearest, scale, MulAdd(ByteScaleRounder(nearest), 0x1p-23F, nearest), nearest);
}

// Ascending values. A weight takes the nearest, and the higher one on a tie.
template <int kCount>
struct ValueTable {
  ASSAY_LANES_FN Floats lowest() const { return values[0]; }
  ASSAY_LANES_FN Floats highest() const { return values[kCount - 1]; }

  ASSAY_LANES_FN void SetScale(Floats scale) {
    ASSAY_UNROLL
    for (int k = 1; k < kCount; ++k) bounds[k - 1] = (values[k - 1] + values[k]) * (scale * 0.5F);
  }

  ASSAY_LANES_FN Floats Value(Floats weight) const {
    Floats value = values[0];
    ASSAY_UNROLL
    for (int k = 1; k < kCount; ++k) value = IfLess(weight, bounds[k - 1], value, values[k]);
    return value;
  }

  ASSAY_LANES_FN Floats LiftedLevel(Floats weight) const {
    Floats level = kLift;
    ASSAY_UNROLL
    for (int k = 1; k < kCount; ++k) {
      level = IfLess(weight, bounds[k - 1], level, kLift + static_cast<float>(k));
    }
    return level;
  }

  Floats values[kCount];
  Floats bounds[kCount - 1];
};

// The same for all the integers of a range.
template <int kLowest, int kHighest>
struct ValueRange {
  static ASSAY_LANES_FN Floats lowest() { return static_cast<float>(kLowest); }
  static ASSAY_LANES_FN Floats highest() { return static_cast<float>(kHighest); }

  ASSAY_LANES_FN void SetScale(Floats scale) { slope = Ratio(1.0F, scale); }
  ASSAY_LANES_FN Floats Value(Floats weight) const { return LiftedLevel(weight) - kLift; }
  ASSAY_LANES_FN Floats LiftedLevel(Floats weight) const {
    return ClampLifted(MulAdd(weight, slope, kLift), kLowest, kHighest);
  }

  Floats slope;
};

template <typename Block>
class ByteScaleSearch {
 public:
  using Unpacked = UnpackedSmallBlock;  // Its d holds the scale bytes.

  ASSAY_LANES_FN bool Run(const TileInput& tile, const Search& search, Unpacked (&out)[kLanes]) {
    constexpr int kScales = offsetof(Unpacked, d) / 4;
    Words words[kScales + 1];
    words[kScales] = 0U;
    for (int offset = 0; offset < 32; offset += kSize) {
      if (!Load(tile, offset, search)) return false;
      Choice best = Choose(tile, search, 0);
      Floats selector = 0.0F;
      if constexpr (kMixed) {
        const Choice second = Choose(tile, search, 1);
        selector = IfLess(second.cost, best.cost, 1.0F, 0.0F);
        best.scale = IfLess(second.cost, best.cost, second.scale, best.scale);
      }
      StoreLevels(search, selector, best.scale, &words[offset / 4]);
      const Words byte = ShiftRight(HalfBits(best.scale * (1 / kByteScaleUnit)), 7) +
                         (ShiftRight(ToBits(selector), 20) & 0x80U);
      words[kScales] = words[kScales] + ShiftLeft(byte, offset / 2);
    }
    StoreLanes(words, out);
    return true;
  }

 private:
  static constexpr int kSize = Block::kForm.sub_size;
  static constexpr bool kMixed = Block::kForm.mixed;
  // A fixed codebook is of magnitudes, and a level's top bit is the sign.
  static constexpr bool kSignBit = !Block::kForm.codebook.empty();
  static constexpr int kCount = 1 << (Block::kForm.level_bits - (kSignBit ? 1 : 0));
  static constexpr int kZero = Block::kForm.zero;

  using Values = std::conditional_t<
      kMixed || kSignBit, ValueTable<kCount>,
      ValueRange<LimitsOf<Block>().lowest_value, LimitsOf<Block>().highest_value>>;

  struct Choice {
    Floats scale;
    Floats cost;  // The weighted error, less that of a scale of zero.
  };

  ASSAY_LANES_FN bool Load(const TileInput& tile, int offset, const Search& search) {
    LoadWeights(tile, offset, 32, weights_);
    if (!HoldsPeak<Block>(PeakBits(weights_))) return false;
    low_ = high_ = 0.0F;
    ASSAY_UNROLL
    for (Floats& weight : weights_) {
      if constexpr (kMixed) weight = weight * search.mix.per_unit;
      low_ = Min(low_, Searched(weight));
      high_ = Max(high_, Searched(weight));
    }
    if (tile.importances != nullptr) LoadImportances(tile, offset, 32, importances_);
    return true;
  }

  static ASSAY_LANES_FN Floats Searched(Floats weight) { return kSignBit ? Abs(weight) : weight; }

  static ASSAY_LANES_FN Values ValuesOf(const Search& search, Floats selector) {
    Values values;
    if constexpr (kMixed) {
      const auto& books = search.mix.values;
      ASSAY_UNROLL
      for (int k = 0; k < kCount; ++k) {
        values.values[k] = IfLess(0.0F, selector, books[1][k], books[0][k]);
      }
    } else if constexpr (kSignBit) {
      constexpr Codebook kCodebook = Block::kForm.codebook;
      ASSAY_UNROLL
      for (int k = 0; k < kCount; ++k) values.values[k] = static_cast<float>(kCodebook[k]);
    } else {
      values.slope = 0.0F;
    }
    return values;
  }

  // The least scale that cuts off no weight. A codebook that is very lopsided would ask for any.
  ASSAY_LANES_FN Floats CoveringScale(const Values& values) const {
    const Floats least_reach = Max(values.highest(), 0.0F - values.lowest()) * 0.5F;
    return RoundUpToByteScale(Max(high_ / Max(values.highest(), least_reach),
                                  low_ / Min(values.lowest(), 0.0F - least_reach)));
  }

  ASSAY_LANES_FN Choice Choose(const TileInput& tile, const Search& search, int selector) const {
    Values values = ValuesOf(search, static_cast<float>(selector));
    const Words covering = ToBits(CoveringScale(values) + 0x1p-30F);
    Choice best = {0.0F, 0.0F};
    for (int trial = 0; trial < search.free_trials; ++trial) {
      const float steps = search.inset + SpreadPoint(trial, search.free_trials).x * search.reach;
      const auto shift = static_cast<uint32_t>(static_cast<int32_t>(steps * 0x1p20F));
      values.SetScale(RoundToByteScale(FromBits(covering - shift)));
      const Choice choice = tile.importances != nullptr ? Try<true>(values) : Try<false>(values);
      best = {IfLess(choice.cost, best.cost, choice.scale, best.scale),
              IfLess(choice.cost, best.cost, choice.cost, best.cost)};
    }
    return best;
  }

  // Gives each weight its nearest value, and finds the scale that suits those values best. Even
  // and odd weights are summed apart, in order.
  template <bool kWeighted>
  ASSAY_LANES_FN Choice Try(const Values& values) const {
    Floats squares[2] = {0.0F, 0.0F}, products[2] = {0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const Floats value = values.Value(Searched(weights_[i]));
      const Floats weighed = kWeighted ? value * importances_[i] : value;
      squares[i % 2] = MulAdd(weighed, value, squares[i % 2]);
      products[i % 2] = MulAdd(weighed, Searched(weights_[i]), products[i % 2]);
    }
    const Floats spread = squares[0] + squares[1];
    const Floats covariance = products[0] + products[1];
    const Floats scale = RoundToByteScale(Ratio(covariance, spread));
    return {scale, scale * MulAdd(scale, spread, covariance * -2.0F)};
  }

  ASSAY_LANES_FN Floats LiftedLevel(const Values& values, int i) const {
    const Floats level = values.LiftedLevel(Searched(weights_[i]));
    if constexpr (kSignBit) return IfLess(weights_[i], 0.0F, level + float{kCount}, level);
    return level;
  }

  ASSAY_LANES_FN void StoreLevels(const Search& search, Floats selector, Floats scale,
                                  Words* words) const {
    Values values = ValuesOf(search, selector);
    values.SetScale(scale);
    for (int i = 0; i < kSize; i += 4) {
      words[i / 4] = LiftedToBytes({LiftedLevel(values, i), LiftedLevel(values, i + 1),
                                    LiftedLevel(values, i + 2), LiftedLevel(values, i + 3)},
                                   kZero);
    }
  }

  Floats weights_[kSize];
  Floats importances_[kSize];
  Floats low_, high_;
};

ASSAY_LANES_END

#endif
