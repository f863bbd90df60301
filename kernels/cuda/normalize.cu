// A norm that is not followed by a product.

#include <algorithm>

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

// A block takes a token.
__global__ void NormalizeKernel(const __grid_constant__ NormalizeOp op) {
  LetNextKernelStart();
  FetchArguments<1>(op);
  AwaitEarlierKernels();
  const int columns = op.input.columns;
  float* out = op.out + int64_t{blockIdx.x} * columns;
  ForEachSpan<false>(
      op.input, op.input.Row(blockIdx.x), DynamicShared(), [&](int span, const Run& run) {
        StoreRun(CombinedRun<false>(op, run, out, span, PlainReader{}), columns, span, out);
      });
}

}  // namespace

void LaunchNormalize(Queue& queue, const NormalizeOp& op) {
  const int warps = std::min(DivideUp(op.input.columns, kSpan), 16);
  queue.Launch(NormalizeKernel, op.input.tokens, warps * kWarpLanes, SpanSumBytes(op.input.columns),
               op);
}

}  // namespace assay::cuda
