// Takes a few queries through one tile of keys and values.
#if defined(ASSAY_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_TILE_INL_H
#undef ASSAY_CPU_TILE_INL_H
#else
#define ASSAY_CPU_TILE_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/attention_kernels.h"
#include "kernels/cpu/limbs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

HWY_INLINE void Clear(PartialSum& sum, int channels) {
  sum.scale = {};
  std::fill_n(sum.sums, channels, 0.0F);
}

template <typename Number>
HWY_INLINE void Merge(PartialSum& total, const SoftmaxScale& scale, const Number* HWY_RESTRICT sums,
                      int channels) {
  const Merger merge(total.scale, scale);
  for (int i = 0; i < channels; ++i)
    total.sums[i] = merge(total.sums[i], static_cast<float>(sums[i]));
}

HWY_INLINE void WriteOutput(const PartialSum& total, int channels, float* HWY_RESTRICT out) {
  const SoftmaxScale scale = total.scale;
  for (int i = 0; i < channels; ++i) out[i] = AttentionOutput(total.sums[i], scale);
}

// Turns one query's products with a tile's keys into the weights of its values. The steps are
// apart so that several queries can overlap the waits between them.
class TileSoftmax {
 public:
  // `keys` counts from the tile's first.
  HWY_INLINE void FindExponent(const int32_t* dots, const TileHeader& tile, KeyRange keys,
                               float query_scale) {
    const bool masked = keys.first > 0 || keys.last < kTileKeys - 1;
    Floats top = Splat(-kInfinity);
    ASSAY_UNROLLED
    for (int j = 0; j < kTileKeys; j += kLanes) {
      // Score() of attention.h.
      const Ints dot = hn::Add(LoadInts(&dots[j]), LoadInts(&tile.key_offsets[j]));
      Floats score = hn::Mul(ToFloats(dot), LoadFloats(&tile.key_steps[j]));
      if (masked) {
        const Ints key = hn::Iota(IntTag(), j);
        const auto hidden = hn::Or(hn::Lt(key, Splat(keys.first)), hn::Gt(key, Splat(keys.last)));
        score = hn::IfThenElse(hn::RebindMask(FloatTag(), hidden), Splat(-kInfinity), score);
      }
      StoreFloats(score, &values_[j]);
      top = hn::Max(top, score);
    }
    query_scale_ = query_scale;
    exponent_ = TileExponent(hn::GetLane(hn::MaxOfLanes(FloatTag(), top)), query_scale);
  }

  HWY_INLINE void Weigh(const TileHeader& HWY_RESTRICT tile) {
    const float query_scale = query_scale_;
    const float exponent = exponent_;
    uint32_t mass = 0;
    uint32_t peak = ToBits(kMinWeightPeak);  // Weights are not negative, so their bits order alike.
    ASSAY_NOT_UNROLLED
    for (int j = 0; j < kTileKeys; ++j) {
      const float probability = Probability(values_[j], query_scale, exponent);
      mass += Mass(probability);
      const float weight = probability * tile.value_steps[j];
      values_[j] = weight;
      peak = std::max(peak, ToBits(weight));
    }
    scale_ = TileScale(exponent, mass, FromBits(peak));
    gain_ = WeightGain(FromBits(peak));
  }

  HWY_INLINE void Round(Factors& HWY_RESTRICT weights) const {
    const float gain = gain_;
    ASSAY_NOT_UNROLLED
    for (int j = 0; j < kTileKeys; ++j) {
      const int32_t weight = RoundProduct(values_[j], gain);
      weights.Set(j, weight >> 8 & 0x7f, weight & 0xff);
    }
  }

  HWY_INLINE const SoftmaxScale& scale() const { return scale_; }

 private:
  HWY_ALIGN float values_[kTileKeys];  // Scores, and then weights.
  float query_scale_;
  float exponent_;
  float gain_;
  SoftmaxScale scale_;
};

// Up to kTileRows queries.
struct TileQueries {
  const Factors* factors;
  const float* scales;
  const KeyRange* keys;  // Counted from the tile's first.
  int count;
};

class TileSummer {
 public:
  // Merges the tile into each query's sum. `seen` holds all keys that any of them sees.
  HWY_INLINE void Add(const CacheTile& tile, const TileQueries& queries, Range seen, int channels,
                      PartialSum* sums, NextTile& next) {
    constexpr int kFetchBytes = 12 * kCacheLine;  // What arrives during a step of the softmax.
    const int count = queries.count;
    MultiplyLimbs(queries.factors, count, tile.keys, {0, tile.keys.words}, seen, products_, next);
    for (int i = 0; i < count; ++i) {
      softmax_[i].FindExponent(products_[i], *tile.header, queries.keys[i], queries.scales[i]);
    }
    for (int i = 0; i < count; ++i) {
      next.Fetch(kFetchBytes);
      softmax_[i].Weigh(*tile.header);
    }
    for (int i = 0; i < count; ++i) {
      next.Fetch(kFetchBytes);
      softmax_[i].Round(weights_[i]);
    }
    MultiplyLimbs(weights_, count, tile.values, {seen.first / 4, DivideUp(seen.end, 4)},
                  {0, channels}, products_, next);
    for (int i = 0; i < count; ++i) Merge(sums[i], softmax_[i].scale(), products_[i], channels);
  }

 private:
  Factors weights_[kTileRows];
  TileSoftmax softmax_[kTileRows];
  HWY_ALIGN ProductRow products_[kTileRows] = {};  // Those of unseen keys are read, but masked.
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
