// Takes a block of queries through the tiles of the cache.
#if defined(ASSAY_CPU_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_SOFTMAX_INL_H
#undef ASSAY_CPU_SOFTMAX_INL_H
#else
#define ASSAY_CPU_SOFTMAX_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/heads-inl.h"
#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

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
    KeyRange keys[kTileRows];
    for (int i = 0; i < rows.size(); ++i) {
      keys[i] = {keys_[rows.first + i].first - start, keys_[rows.first + i].last - start};
    }
    summer_.Add(tile, {&factors_[rows.first], &scales_[rows.first], keys, rows.size()}, seen,
                op_.shape.head_size, sums, next);
  }

  Factors factors_[QueryBlock::kMaxRows];
  TileSummer summer_;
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
    for (int row = 0; row < block_.rows.size(); ++row) {
      WriteOutput(totals_[row], op_.shape.head_size, QueryRow(op_, block_, row).out);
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

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
