// Takes a block of queries through the tiles of the cache.
#if defined(ASSAY_CPU_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_SOFTMAX_INL_H
#undef ASSAY_CPU_SOFTMAX_INL_H
#else
#define ASSAY_CPU_SOFTMAX_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/heads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

// Where a row of a block comes from and goes to.
struct QueryRow {
  HWY_INLINE QueryRow(const AttentionOp& op, const QueryBlock& block, int index) {
    const int group = GroupSize(op);
    const int row = block.rows.first + index;
    token = row / group;
    head = block.kv_head * group + row % group;
    out = op.out + (int64_t{token} * op.heads + head) * op.shape.head_size;
  }

  int token;
  int head;
  float* out;
};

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

class Queries {
 public:
  HWY_INLINE Queries(const AttentionOp& op, const QueryBlock& block)
      : op_(op), layout_(op.shape), kv_head_(block.kv_head), count_(block.rows.size()) {
    for (int i = 0; i < count_; ++i) {
      const QueryRow row(op, block, i);
      PrefetchHead(op, InputHead(op, row.token, row.head));
    }
    for (int i = 0; i < count_; ++i) {
      const QueryRow row(op, block, i);
      PrefetchHead(op, row.out);
      const Head head(op, row.token, row.head, op.query_norm, op.rope);
      head.ToQuery(factors_[i]);
      scales_[i] = QueryScale(head.step(), op.scale);
      keys_[i] = VisibleKeys(*op.position + row.token, op.window);
    }
  }

  HWY_NOINLINE void SumStretch(int stretch, PartialSum* sums) {
    for (int i = 0; i < count_; ++i) Clear(sums[i], op_.shape.head_size);
    const int first = std::max(stretch * kStretchTiles, keys_[0].first / kTileKeys);
    const int end = std::min((stretch + 1) * kStretchTiles, keys_[count_ - 1].last / kTileKeys + 1);
    for (int index = first; index < end; ++index) {
      const CacheTile tile = layout_.Tile(op_.cache, kv_head_, index);
      NextTile next = Fetcher(index + 1);
      for (int row = 0; row < count_; row += kTileRows) {
        AddTile(tile, index * kTileKeys, {row, std::min(row + kTileRows, count_)}, &sums[row],
                next);
      }
    }
  }

 private:
  // Of nothing, if no query sees the tile.
  HWY_INLINE NextTile Fetcher(int index) const {
    const void* start = layout_.Tile(op_.cache, kv_head_, index).header;
    const bool seen = index * kTileKeys <= keys_[count_ - 1].last;
    return {Prefetcher(start),
            static_cast<const std::byte*>(start) + (seen ? layout_.tile_bytes() : 0)};
  }

  HWY_INLINE void AddTile(const CacheTile& tile, int start, Range rows, PartialSum* sums,
                          NextTile& next) {
    const Range seen = {std::max(keys_[rows.first].first - start, 0),
                        std::min(keys_[rows.end - 1].last + 1 - start, kTileKeys)};
    if (seen.size() <= 0) return;
    constexpr int kFetchBytes = 12 * kCacheLine;  // What arrives during a step of the softmax.
    const int count = rows.size();
    const int channels = op_.shape.head_size;
    MultiplyLimbs(&factors_[rows.first], count, tile.keys, {0, tile.keys.words}, seen, products_,
                  next);
    for (int i = 0; i < count; ++i) {
      const KeyRange keys = keys_[rows.first + i];
      softmax_[i].FindExponent(products_[i], *tile.header, {keys.first - start, keys.last - start},
                               scales_[rows.first + i]);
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

  Factors factors_[QueryBlock::kMaxRows];
  Factors weights_[kTileRows];
  TileSoftmax softmax_[kTileRows];
  HWY_ALIGN ProductRow products_[kTileRows] = {};  // Those of unseen keys are read, but masked.
  float scales_[QueryBlock::kMaxRows];
  KeyRange keys_[QueryBlock::kMaxRows];
  const AttentionOp& op_;
  CacheLayout layout_;
  int kv_head_;
  int count_;
};

// Adds up a block's stretches, which come in rising order.
class Totals {
 public:
  HWY_INLINE Totals(const AttentionOp& op, const QueryBlock& block) : op_(op), block_(block) {
    for (int i = 0; i < block.rows.size(); ++i) Clear(totals_[i], op.shape.head_size);
  }

  HWY_INLINE void Add(const PartialSum* stretch) {
    for (int i = 0; i < block_.rows.size(); ++i) {
      Merge(totals_[i], stretch[i].scale, stretch[i].sums, op_.shape.head_size);
    }
  }

  HWY_INLINE void Write() const {
    const int size = op_.shape.head_size;
    for (int row = 0; row < block_.rows.size(); ++row) {
      const PartialSum& total = totals_[row];
      const SoftmaxScale scale = total.scale;
      float* HWY_RESTRICT out = QueryRow(op_, block_, row).out;
      for (int i = 0; i < size; ++i) out[i] = AttentionOutput(total.sums[i], scale);
    }
  }

 private:
  PartialSum totals_[QueryBlock::kMaxRows];
  const AttentionOp& op_;
  QueryBlock block_;
};

inline void Attend(const AttentionOp& op, const QueryBlock& block) {
  Queries queries(op, block);
  Totals totals(op, block);
  PartialSum sums[QueryBlock::kMaxRows];
  const Range stretches = StretchesOf(KeysOfRows(op, block.rows));
  for (int stretch = stretches.first; stretch < stretches.end; ++stretch) {
    queries.SumStretch(stretch, sums);
    totals.Add(sums);
  }
  totals.Write();
}

inline void SumStretch(const AttentionOp& op, const QueryBlock& block, int stretch,
                       PartialSum* sums) {
  Queries(op, block).SumStretch(stretch, sums);
}

inline void AddStretches(const AttentionOp& op, const QueryBlock& block, const PartialSum* sums) {
  Totals totals(op, block);
  const int stretches = StretchesOf(KeysOfRows(op, block.rows)).size();
  for (int i = 0; i < stretches; ++i, sums += block.rows.size()) totals.Add(sums);
  totals.Write();
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
