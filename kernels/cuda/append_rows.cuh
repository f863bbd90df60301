// Pools, normalizes, turns and rounds the rows that a batch completes.
#pragma once

#include "kernels/cuda/warp_row.cuh"

namespace assay::cuda {

ASSAY_DEVICE float PoolChannel(const Candidates& candidates, int i) {
  const auto gate = [&](int p) { return candidates.Gates(p)[i] + candidates.GateBias(p)[i]; };
  float top = -kInfinity;
#pragma unroll 8
  for (int p = candidates.first(); p < candidates.end(); ++p) top = Larger(gate(p), top);
  Pool pool;
#pragma unroll 8
  for (int p = candidates.first(); p < candidates.end(); ++p)
    pool.Add(gate(p), top, candidates.Values(p)[i]);
  return pool.result();
}

// Called by a block's first `warps`. Keeps a token's input for a later batch.
ASSAY_DEVICE void KeepInput(const AppendRowsOp& op, const RowWriter& writer, int start, int token,
                            int warps) {
  if (writer.ratio == 1 || token < op.tokens - writer.pending_capacity) return;
  const int64_t stride = writer.stride();
  const float* values = writer.inputs + token * stride;
  float* kept = writer.pending + (start + token) % writer.pending_capacity * stride;
#pragma unroll 4
  for (int i = threadIdx.x; i < stride; i += warps * kWarpLanes) kept[i] = values[i];
}

// Likewise, with room for a row at the start of shared memory.
ASSAY_DEVICE void WriteRow(const AppendRowsOp& op, const RowWriter& writer, int start, int token,
                           int warps) {
  if ((start + token + 1) % writer.ratio != 0) return;
  const int index = (start + token) / writer.ratio, size = writer.rows.size;
  const float* values = writer.inputs + int64_t{token} * writer.stride();
  if (writer.ratio > 1) {
    auto* pooled = reinterpret_cast<float*>(DynamicShared());
    for (int i = threadIdx.x; i < size; i += warps * kWarpLanes)
      pooled[i] = PoolChannel(Candidates(writer, start, index), i);
    SyncFirstWarps(warps);
    values = pooled;
  }
  if (Warp() != 0) return;
  WarpRow<kMaxHeadSize / kSpan> row(values, size);
  if (writer.norm.weight != nullptr) row.Normalize(writer.norm, op.fault);
  row.Turn(op.rope, index * writer.ratio);
  row.Simulate(writer.simulation, op.rope.dimensions);
  const CachedRow out = RowOf(writer.rows, index);
  const float step = row.Round(op.fault, PaddedRowSize(size), out.limbs);
  if (Lane() == 0) *out.step = step;
}

}  // namespace assay::cuda
