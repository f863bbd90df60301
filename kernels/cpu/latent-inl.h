// Scores, chooses and attends to cached rows.
#if defined(ASSAY_CPU_LATENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_LATENT_INL_H
#undef ASSAY_CPU_LATENT_INL_H
#else
#define ASSAY_CPU_LATENT_INL_H
#endif

#include <algorithm>
#include <new>

#include "kernels/cpu/gather-inl.h"
#include "kernels/cpu/latent_row-inl.h"
#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

HWY_INLINE Factors* QueriesIn(LatentScratch& scratch) {
  static_assert(sizeof(Factors[kMaxIndexHeads]) <= sizeof(scratch.queries));
  return new (scratch.queries) Factors[kMaxIndexHeads];
}

HWY_INLINE void AddIndexHeads(const int32_t* HWY_RESTRICT dots, const TileHeader& HWY_RESTRICT tile,
                              float gain, float* HWY_RESTRICT chains) {
  ASSAY_NOT_UNROLLED
  for (int j = 0; j < kTileKeys; ++j) {
    chains[j] = AddIndexHead(chains[j], gain, dots[j] + tile.key_offsets[j]);
  }
}

inline void ScoreRows(const SelectRowsOp& op, int token, Range rows, float* scores,
                      LatentScratch& scratch) {
  const int size = op.rows.size;
  Factors* queries = QueriesIn(scratch);
  float gains[kMaxIndexHeads];
  for (int head = 0; head < op.heads; ++head) {
    const int64_t index = int64_t{token} * op.heads + head;
    LatentRow query(size);
    std::copy_n(op.queries + index * size, size, query.values());
    const Rounder rounder = query.Finish(op.rope, *op.position + token, op.simulation, op.fault);
    query.ToQuery(rounder, queries[head]);
    gains[head] = op.weights[index] * rounder.step();
  }

  HWY_ALIGN ProductRow dots[kTileRows] = {};
  for (int first = rows.first; first < rows.end; first += kTileKeys) {
    const int count = std::min(kTileKeys, rows.end - first);
    const CacheTile tile =
        Gather<false>([&](int i) { return RowOf(op.rows, first + i); }, count, size, scratch);
    NextTile next = {Prefetcher(RowOf(op.rows, first + count - 1).limbs),
                     RowOf(op.rows, std::min(first + 2 * kTileKeys, rows.end) - 1).limbs};
    HWY_ALIGN float chains[kIndexChains][kTileKeys] = {};
    for (int head = 0; head < op.heads; head += kTileRows) {
      const int heads = std::min(kTileRows, op.heads - head);
      MultiplyLimbs(&queries[head], heads, tile.keys, {0, tile.keys.words}, {0, count}, dots, next);
      for (int i = 0; i < heads; ++i) {
        AddIndexHeads(dots[i], *tile.header, gains[head + i], chains[(head + i) % kIndexChains]);
      }
    }
    for (int j = 0; j < kTileKeys; ++j) {
      float own[kIndexChains];
      for (int i = 0; i < kIndexChains; ++i) own[i] = chains[i][j];
      scores[first + j] = SumHalves<kIndexChains>(own) * tile.header->key_steps[j];
    }
  }
}

// Finds the lowest score that is chosen bit by bit, which takes no branch that depends on the data.
inline void ChooseRows(const SelectRowsOp& op, int token, int rows, float* scores) {
  RaiseUnlessFinite(scores, rows, op.fault);
  for (int row = 0; row < rows; ++row) scores[row] = FromBits(OrderedBits(scores[row]));
  const auto count_from = [&](uint32_t lowest) HWY_ATTR {
    int count = 0;
    for (int row = 0; row < rows; ++row) count += ToBits(scores[row]) >= lowest ? 1 : 0;
    return count;
  };
  uint32_t lowest = 0;
  int above = 0;
  for (uint32_t bit = 1U << 31; bit != 0; bit >>= 1) {
    const int count = count_from(lowest | bit);
    if (count >= op.top_k) lowest |= bit;
    if (count < op.top_k) above = count;
  }
  int ties = op.top_k - above;
  int32_t* chosen = op.chosen + int64_t{token} * op.top_k;
  for (int row = 0, taken = 0; taken < op.top_k; ++row) {
    const uint32_t bits = ToBits(scores[row]);
    chosen[taken] = row;
    taken += bits > lowest || (bits == lowest && ties-- > 0) ? 1 : 0;
  }
}

inline void AttendRows(const AttendRowsOp& op, int token, Range heads, LatentScratch& scratch) {
  const int size = op.recent.size;
  const int position = *op.position + token;
  const int64_t start = (int64_t{token} * op.heads + heads.first) * size;
  Factors* queries = QueriesIn(scratch);
  float scales[kMaxTaskHeads];
  for (int head = 0; head < heads.size(); ++head) {
    const float* values = op.queries + start + head * size;
    const float factor =
        MeasureAny({.epsilon = op.epsilon}, values, size, op.fault).inverse_deviation;
    LatentRow query(size);
    for (int i = 0; i < size; ++i) query.values()[i] = values[i] * factor;
    const Rounder rounder = query.Finish(op.rope, position, Simulation::kNone, op.fault);
    query.ToQuery(rounder, queries[head]);
    scales[head] = QueryScale(rounder.step(), op.scale);
    Clear(scratch.sums[head], size);
    scratch.sums[head].scale = SinkScale(op.sinks[heads.first + head]);
  }

  const VisibleRows visible(op, token, position);
  TileSummer summer;
  NextTile nothing = {Prefetcher(nullptr), nullptr};
  for (int index = 0; index < visible.tiles(); ++index) {
    const int count = visible.CountIn(index);
    const CacheTile tile =
        Gather<true>([&](int i) { return visible.At(index, i); }, count, size, scratch);
    KeyRange keys[kTileRows];
    std::fill_n(keys, kTileRows, KeyRange{0, count - 1});
    for (int head = 0; head < heads.size(); head += kTileRows) {
      summer.Add(tile,
                 {&queries[head], &scales[head], keys, std::min(kTileRows, heads.size() - head)},
                 {0, count}, size, &scratch.sums[head], nothing);
    }
  }

  for (int head = 0; head < heads.size(); ++head) {
    float* out = op.out + start + head * size;
    WriteOutput(scratch.sums[head], size, out);
    Turn(op.rope, position, true, out, size);
  }
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
