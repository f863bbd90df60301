// The single-threaded steps of attention, compiled for each instruction set.
#pragma once

#include "kernels/arithmetic/attention.h"
#include "kernels/cpu/range.h"
#include "kernels/ops.h"

namespace assay::cpu {

constexpr int kStretchKeys = kStretchTiles * kTileKeys;

// Queries that pass over the cache of one head together. With `group` query heads to each of the
// cache's, row r is member r % group of token r / group.
struct QueryBlock {
  static constexpr int kMaxRows = 32;

  int kv_head;
  Range rows;
};

inline int GroupSize(const AttentionOp& op) { return op.heads / op.shape.kv_heads; }

// The keys that any of these rows sees.
inline KeyRange KeysOfRows(const AttentionOp& op, Range rows) {
  return {VisibleKeys(*op.position + rows.first / GroupSize(op), op.window).first,
          *op.position + (rows.end - 1) / GroupSize(op)};
}

inline Range StretchesOf(KeyRange keys) {
  return {keys.first / kStretchKeys, keys.last / kStretchKeys + 1};
}

// One query's sum over some tiles.
struct alignas(64) PartialSum {
  float sums[kMaxHeadSize];
  SoftmaxScale scale;
};

struct AttentionKernels {
  // Four positions share a word, so threads may split a head only at multiples of four.
  void (*append)(const AttentionOp& op, int kv_head, Range tokens);
  void (*attend)(const AttentionOp& op, const QueryBlock& block);
  // The same in two steps. `sums` is [stretch of the block][row of the block].
  void (*sum_stretch)(const AttentionOp& op, const QueryBlock& block, int stretch,
                      PartialSum* sums);
  void (*add_stretches)(const AttentionOp& op, const QueryBlock& block, const PartialSum* sums);
};

}  // namespace assay::cpu
