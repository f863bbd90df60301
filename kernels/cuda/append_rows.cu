#include "kernels/cuda/append_rows.cuh"
#include "kernels/cuda/launchers.h"

namespace assay::cuda {
namespace {

constexpr int kWarps = kMaxHeadSize / kWarpLanes;

struct AppendArguments {
  AppendRowsOp op;
  bool writes, keeps;
};

// The grid is [token][writer], with a thread for each channel.
__global__ void __launch_bounds__(kMaxHeadSize)
    AppendRowsKernel(const __grid_constant__ AppendArguments arguments) {
  FetchArguments<kWarps>(arguments);
  const AppendRowsOp& op = arguments.op;
  const RowWriter& writer = op.writers[blockIdx.y];
  const int start = *op.position;
  LetNextKernelStart();
  AwaitEarlierKernels();
  if (arguments.keeps) KeepInput(op, writer, start, blockIdx.x, kWarps);
  if (arguments.writes) WriteRow(op, writer, start, blockIdx.x, kWarps);
}

}  // namespace

void LaunchAppendRows(Queue& queue, const AppendRowsOp& op) {
  // A long batch would overwrite the pending inputs that its first rows still need.
  bool at_once = true;
  for (const RowWriter& writer : std::span(op.writers, op.count)) {
    at_once &= writer.ratio == 1 || op.tokens + writer.candidates() - 1 <= writer.pending_capacity;
  }
  const dim3 grid(op.tokens, op.count);
  queue.Launch(AppendRowsKernel, grid, kMaxHeadSize, kPooledBytes, {op, true, at_once});
  if (!at_once) queue.Launch(AppendRowsKernel, grid, kMaxHeadSize, kPooledBytes, {op, false, true});
}

}  // namespace assay::cuda
