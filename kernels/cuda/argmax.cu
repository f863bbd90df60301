// Picks the likeliest token on the GPU, so that decoding moves no logits across the bus.

#include <algorithm>

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / kWarpLanes;
constexpr int kInFlight = 16;

struct ArgmaxArguments {
  ArgmaxOp op;
  uint64_t* ranks;  // [tokens][parts]
  uint32_t* counters;
};

ASSAY_DEVICE uint64_t Best(uint64_t rank) {
  return Reduce<kWarpLanes>(rank, [](uint64_t a, uint64_t b) { return max(a, b); });
}

// The grid is [token][part of its row], with at most a warp's lanes of parts.
__global__ void __launch_bounds__(kThreads)
    ArgmaxKernel(const __grid_constant__ ArgmaxArguments arguments) {
  __shared__ uint64_t ranks[kWarps];
  const ArgmaxOp& op = arguments.op;
  AwaitEarlierKernels();
  const float* row = op.values + int64_t{blockIdx.x} * op.columns;
  float best = -kInfinity;
  int best_index = 0;
  uint32_t peak = 0;
  for (int first = blockIdx.y * kInFlight * kThreads + threadIdx.x; first < op.columns;
       first += gridDim.y * kInFlight * kThreads) {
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

  uint64_t top = Best(Rank(best, best_index));
  if (Lane() == 0) ranks[threadIdx.x / kWarpLanes] = top;
  __syncthreads();
  top = Best(ranks[Lane() % kWarps]);
  if (gridDim.y > 1) {
    uint64_t* parts = arguments.ranks + blockIdx.x * gridDim.y;
    if (threadIdx.x == 0) parts[blockIdx.y] = top;
    if (!EndsLast(&arguments.counters[blockIdx.x], gridDim.y)) return;
    top = Best(__ldcg(&parts[min(Lane(), gridDim.y - 1)]));
  }
  if (threadIdx.x == 0) op.out[blockIdx.x] = IndexOfRank(top);
}

}  // namespace

void LaunchArgmax(Queue& queue, const ArgmaxOp& op) {
  const int parts = std::min({DivideUp(op.columns, kInFlight * kThreads), kWarpLanes,
                              DivideUp(queue.multiprocessors(), op.tokens)});
  auto* ranks = reinterpret_cast<uint64_t*>(queue.Scratch(sizeof(uint64_t) * op.tokens * parts));
  queue.Launch(ArgmaxKernel, dim3(op.tokens, parts), kThreads, 0, {op, ranks, queue.counters()});
}

}  // namespace assay::cuda
