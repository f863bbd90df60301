// Chooses experts and sums their results on the GPU, so that a recorded graph needs no host.

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/routing.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kSumThreads = 256;

// A warp takes a token.
template <int kLaneExperts>
__global__ void __launch_bounds__(kWarps* kWarpLanes)
    RouteKernel(const __grid_constant__ RouteOp op) {
  __shared__ alignas(16) float all_scores[kWarps][kLaneExperts * kWarpLanes];
  __shared__ int all_ids[kWarps][kLaneExperts * kWarpLanes];
  LetNextKernelStart();
  FetchArguments<kWarps>(op);
  const int64_t token = blockIdx.x * kWarps + Warp();
  if (token >= op.tokens) return;
  int* ids = all_ids[Warp()];
  const Router<kLaneExperts> router(op, all_scores[Warp()], ids);
  router.Choose(token, PlainReader{});
  router.Weigh([&](int slot, float weight) {
    op.ids[token * op.slots + slot] = ids[slot];
    op.weights[token * op.slots + slot] = weight;
  });
}

// A thread takes a column of a token.
__global__ void __launch_bounds__(kSumThreads)
    SumRoutesKernel(const __grid_constant__ SumRoutesOp op) {
  LetNextKernelStart();
  AwaitEarlierKernels();
  const int64_t token = blockIdx.x;
  const int column = blockIdx.y * kSumThreads + threadIdx.x;
  if (column >= op.columns) return;
  float& out = op.out[token * op.columns + column];
  const float old = out;
  const auto result_of = [&](int slot) {
    const int64_t route = token * op.slots + slot;
    return op.results + (op.rows != nullptr ? op.rows[route] : route) * op.columns + column;
  };
  out = old + SumOfRoutes(op.slots, op.weights + token * op.slots, result_of, PlainReader{});
}

}  // namespace

void LaunchRoute(Queue& queue, const RouteOp& op) {
  const auto kernel = op.experts <= 128   ? RouteKernel<4>
                      : op.experts <= 256 ? RouteKernel<8>
                                          : RouteKernel<kMaxExperts / kWarpLanes>;
  queue.Launch(kernel, DivideUp(op.tokens, kWarps), kWarps * kWarpLanes, 0, op);
}

void LaunchSumRoutes(Queue& queue, const SumRoutesOp& op) {
  queue.Launch(SumRoutesKernel, dim3(op.tokens, DivideUp(op.columns, kSumThreads)), kSumThreads, 0,
               op);
}

}  // namespace assay::cuda
