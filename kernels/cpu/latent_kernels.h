// The single-threaded steps of the operations on cached rows, compiled for each instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/attention_kernels.h"
#include "kernels/cpu/cache_layout.h"
#include "kernels/latent_ops.h"

namespace assay::cpu {

// The most heads that one task of AttendRows() takes.
constexpr int kMaxTaskHeads = 64;
static_assert(kMaxTaskHeads <= kMaxIndexHeads);

// A worker's memory, which is too large for a stack. It must start as zeros.
struct alignas(64) LatentScratch {
  // Rows, gathered into a tile like those of cache_layout.h.
  TileHeader header;
  int32_t keys[2][kMaxHeadSize / 4 * kTileKeys];
  int32_t values[2][kTileKeys / 4 * kMaxHeadSize];

  alignas(64) std::byte queries[kMaxIndexHeads * kMaxHeadSize * 2 * sizeof(int16_t)];
  PartialSum sums[kMaxTaskHeads];
};

struct LatentKernels {
  void (*write_row)(const AppendRowsOp& op, const RowWriter& writer, int row);
  // `rows` starts at a whole tile. `scores` counts from row zero, with room for whole tiles.
  void (*score_rows)(const SelectRowsOp& op, int token, Range rows, float* scores,
                     LatentScratch& scratch);
  // Overwrites `scores`.
  void (*choose_rows)(const SelectRowsOp& op, int token, int rows, float* scores);
  void (*attend_rows)(const AttendRowsOp& op, int token, Range heads, LatentScratch& scratch);
};

}  // namespace assay::cpu
