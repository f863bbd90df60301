// Chooses experts and sums their results on the GPU, so that a recorded graph needs no host.

#include "kernels/arithmetic/routing.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 4;

// Called by a whole warp. A lane has the merits of every 32nd expert.
template <int kLaneExperts>
ASSAY_DEVICE int TakeBest(uint32_t (&merits)[kLaneExperts]) {
  uint32_t best = 0;
  int at = 0;
#pragma unroll
  for (int i = 0; i < kLaneExperts; ++i) {
    if (merits[i] > best) best = merits[i], at = i;
  }
  const uint32_t own = at * kWarpLanes + Lane();
  const uint32_t expert = ~ReduceMax<kWarpLanes>(best == ReduceMax<kWarpLanes>(best) ? ~own : 0);
#pragma unroll
  for (int i = 0; i < kLaneExperts; ++i) {
    if (i * kWarpLanes + Lane() == expert) merits[i] = 0;
  }
  return expert;
}

// A warp takes a token.
template <int kLaneExperts>
__global__ void __launch_bounds__(kWarps* kWarpLanes)
    RouteKernel(const __grid_constant__ RouteOp op) {
  __shared__ alignas(16) float all_scores[kWarps][kLaneExperts * kWarpLanes];
  __shared__ int all_ids[kWarps][kLaneExperts * kWarpLanes];
  LetNextKernelStart();
  FetchArguments<kWarps>(op);
  const int64_t token = blockIdx.x * kWarps + Warp();
  const auto expert = [&](int i) { return min(i * kWarpLanes + Lane(), op.experts - 1); };
  float logits[kLaneExperts], biases[kLaneExperts];
#pragma unroll
  for (int i = 0; i < kLaneExperts; ++i) biases[i] = op.bias != nullptr ? op.bias[expert(i)] : 0;
  AwaitEarlierKernels();
  if (token >= op.tokens) return;
  float* scores = all_scores[Warp()];
  int* ids = all_ids[Warp()];

  float top = -kInfinity;
#pragma unroll
  for (int i = 0; i < kLaneExperts; ++i) {
    logits[i] = op.logits[token * op.experts + expert(i)];
    top = Larger(logits[i], top);
  }
  top = ReduceMax<kWarpLanes>(top);
  uint32_t merits[kLaneExperts];  // Zero once taken, or past the end.
#pragma unroll
  for (int i = 0; i < kLaneExperts; ++i) {
    if (!IsFinite(logits[i])) Raise(op.fault);
    scores[i * kWarpLanes + Lane()] = ExpertScore(op.scoring, logits[i], top);
    const uint32_t merit = OrderedBits(ExpertMerit(op.scoring, logits[i], biases[i]));
    merits[i] = i * kWarpLanes + Lane() < op.experts ? max(merit, 1U) : 0;
  }
  if (op.table != nullptr) {
    const int32_t* row = op.table + int64_t{op.token_ids[token]} * op.slots;
    for (int slot = Lane(); slot < op.slots; slot += kWarpLanes) ids[slot] = row[slot];
  } else {
    for (int slot = 0; slot < op.slots; ++slot) {
      const int best = TakeBest(merits);
      if (Lane() == 0) ids[slot] = best;
    }
  }
  __syncwarp();

  float total = op.normalized || op.scoring == Scoring::kSoftmax ? 0 : 1;
  if (op.normalized) {
#pragma unroll 8
    for (int slot = 0; slot < op.slots; ++slot) total += scores[ids[slot]];
  } else if (op.scoring == Scoring::kSoftmax) {
    for (int span = 0; span * kSpan < op.experts; ++span) {
      total += SumSpan(LoadRun(scores, op.experts, span), LiveInRun(op.experts, span), PlainSum{});
    }
  }
  for (int slot = Lane(); slot < op.slots; slot += kWarpLanes) {
    op.ids[token * op.slots + slot] = ids[slot];
    op.weights[token * op.slots + slot] = RouteWeight(scores[ids[slot]], total, op.scale);
  }
}

// A warp takes a span of a token.
__global__ void __launch_bounds__(kWarpLanes* kWarps)
    SumRoutesKernel(const __grid_constant__ SumRoutesOp op) {
  constexpr int kInFlight = 8;
  LetNextKernelStart();
  FetchArguments<kWarps>(op);
  AwaitEarlierKernels();
  const int64_t token = blockIdx.x;
  const int span = blockIdx.y * kWarps + Warp();
  float* out = op.out + token * op.columns;
  Run total = LoadRun(out, op.columns, span);
  Run sums = {};
  for (int first = 0; first < op.slots; first += kInFlight) {
    Run results[kInFlight];
    float weights[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int64_t route = token * op.slots + min(first + i, op.slots - 1);
      const int64_t row = op.rows != nullptr ? op.rows[route] : route;
      results[i] = LoadRun(op.results + row * op.columns, op.columns, span);
      weights[i] = op.weights[route];
    }
#pragma unroll
    for (int i = 0; i < kInFlight * kRun; ++i) {
      float& sum = sums.values[i % kRun];
      if (first + i / kRun < op.slots)
        sum = fmaf(weights[i / kRun], results[i / kRun].values[i % kRun], sum);
    }
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) total.values[i] += sums.values[i];
  StoreRun(total, op.columns, span, out);
}

}  // namespace

void LaunchRoute(Queue& queue, const RouteOp& op) {
  const auto kernel = op.experts <= 128   ? RouteKernel<4>
                      : op.experts <= 256 ? RouteKernel<8>
                                          : RouteKernel<kMaxExperts / kWarpLanes>;
  queue.Launch(kernel, DivideUp(op.tokens, kWarps), kWarps * kWarpLanes, 0, op);
}

void LaunchSumRoutes(Queue& queue, const SumRoutesOp& op) {
  queue.Launch(SumRoutesKernel, dim3(op.tokens, DivideUp(op.columns, kWarps * kSpan)),
               kWarps * kWarpLanes, 0, op);
}

}  // namespace assay::cuda
