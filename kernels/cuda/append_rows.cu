// Pools, normalizes, turns and rounds the rows that a batch completes.

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/warp_row.cuh"

namespace assay::cuda {
namespace {

struct AppendArguments {
  AppendRowsOp op;
  bool writes, keeps;
};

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

// The grid is [token][writer], with a thread for each channel.
__global__ void __launch_bounds__(kMaxHeadSize)
    AppendRowsKernel(const __grid_constant__ AppendArguments arguments) {
  __shared__ alignas(16) float pooled[kMaxHeadSize];
  FetchArguments<kMaxHeadSize / kWarpLanes>(arguments);
  const AppendRowsOp& op = arguments.op;
  const RowWriter& writer = op.writers[blockIdx.y];
  const int token = blockIdx.x, start = *op.position, position = start + token;
  LetNextKernelStart();
  AwaitEarlierKernels();
  const int64_t stride = writer.stride();
  const float* values = writer.inputs + token * stride;
  if (arguments.keeps && writer.ratio > 1 && token >= op.tokens - writer.pending_capacity) {
    float* kept = writer.pending + position % writer.pending_capacity * stride;
#pragma unroll 4
    for (int i = threadIdx.x; i < stride; i += kMaxHeadSize) kept[i] = values[i];
  }
  if (!arguments.writes || (position + 1) % writer.ratio != 0) return;

  const int index = position / writer.ratio, size = writer.rows.size;
  if (writer.ratio > 1) {
    if (threadIdx.x < size)
      pooled[threadIdx.x] = PoolChannel(Candidates(writer, start, index), threadIdx.x);
    __syncthreads();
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

}  // namespace

void LaunchAppendRows(Queue& queue, const AppendRowsOp& op) {
  // A long batch would overwrite the pending inputs that its first rows still need.
  bool at_once = true;
  for (const RowWriter& writer : std::span(op.writers, op.count)) {
    at_once &= writer.ratio == 1 || op.tokens + writer.candidates() - 1 <= writer.pending_capacity;
  }
  const dim3 grid(op.tokens, op.count);
  queue.Launch(AppendRowsKernel, grid, kMaxHeadSize, 0, {op, true, at_once});
  if (!at_once) queue.Launch(AppendRowsKernel, grid, kMaxHeadSize, 0, {op, false, true});
}

}  // namespace assay::cuda
