// Picks the likeliest token on the GPU, so that decoding moves no logits across the bus.

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kThreads = 1024;

// A block takes a row.
__global__ void __launch_bounds__(kThreads) ArgmaxKernel(const __grid_constant__ ArgmaxOp op) {
  constexpr int kInFlight = 16;
  __shared__ uint64_t ranks[kThreads / kWarpLanes];
  AwaitEarlierKernels();
  const float* row = op.values + int64_t{blockIdx.x} * op.columns;
  float best = -kInfinity;
  int best_index = 0;
  uint32_t peak = 0;
  for (int first = threadIdx.x; first < op.columns; first += kInFlight * kThreads) {
    float values[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int index = first + i * kThreads;
      values[i] = row[index < op.columns ? index : first];
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      peak = max(peak, MagnitudeBits(values[i]));
      if (values[i] > best) best = values[i], best_index = first + i * kThreads;
    }
  }
  if (!IsFinite(FromBits(peak))) Raise(op.fault);

  const auto larger = [](auto a, auto b) { return max(a, b); };
  const auto rank = Reduce<kWarpLanes>(Rank(best, best_index), larger);
  if (Lane() == 0) ranks[threadIdx.x / kWarpLanes] = rank;
  __syncthreads();
  const auto top = Reduce<kWarpLanes>(ranks[Lane()], larger);
  if (threadIdx.x == 0) op.out[blockIdx.x] = IndexOfRank(top);
}

}  // namespace

void LaunchArgmax(Queue& queue, const ArgmaxOp& op) {
  queue.Launch(ArgmaxKernel, op.tokens, kThreads, 0, op);
}

}  // namespace assay::cuda
