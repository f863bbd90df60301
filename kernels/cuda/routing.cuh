// Choosing a token's experts, and summing their results.
#pragma once

#include "kernels/arithmetic/routing.h"
#include "kernels/cuda/rows.cuh"
#include "kernels/expert_ops.h"

namespace assay::cuda {

// Routes one token. Every method is called by a whole warp, whose lanes have consecutive experts.
template <int kLaneExperts>
class Router {
 public:
  // `scores` and `ids` are room in shared memory, for all experts and for the slots.
  ASSAY_DEVICE Router(const RouteOp& op, float* scores, int* ids)
      : op_(op), scores_(scores), ids_(ids) {}

  // Waits for the earlier kernels. It leaves the logits in place of the scores.
  template <typename Reader>
  ASSAY_DEVICE void Choose(int64_t token, Reader reader) const {
    float logits[kLaneExperts], biases[kLaneExperts];
#pragma unroll
    for (int i = 0; i < kLaneExperts; ++i)
      biases[i] = op_.bias != nullptr ? op_.bias[LiveExpert(i)] : 0;
    AwaitEarlierKernels();
    if (op_.table != nullptr) {
      const int32_t* row = op_.table + int64_t{op_.token_ids[token]} * op_.slots;
      for (int slot = Lane(); slot < op_.slots; slot += kWarpLanes) ids_[slot] = row[slot];
    }
    const auto load = [&] {
#pragma unroll
      for (int i = 0; i < kLaneExperts; ++i)
        logits[i] = Reader::Load(op_.logits + token * op_.experts + LiveExpert(i));
    };
    load();
    reader.Await(logits, load);
#pragma unroll
    for (int i = 0; i < kLaneExperts; ++i) scores_[Expert(i)] = logits[i];
    if (op_.table == nullptr) TakeBest(logits, biases);
    __syncwarp();
  }

  // A lane calls emit(slot, weight) for each slot.
  template <typename Emit>
  ASSAY_DEVICE void Weigh(Emit emit) const {
    float top = -kInfinity;
#pragma unroll
    for (int i = 0; i < kLaneExperts; ++i) {
      if (!IsFinite(scores_[Expert(i)])) Raise(op_.fault);
      top = Larger(scores_[Expert(i)], top);
    }
    top = ReduceMax<kWarpLanes>(top);
    const bool sums_all = !op_.normalized && op_.scoring == Scoring::kSoftmax;
    const auto score = [&](int expert) { return ExpertScore(op_.scoring, scores_[expert], top); };
    float total = op_.normalized || sums_all ? 0 : 1;
#pragma unroll 1
    for (int first = 0; op_.normalized && first < op_.slots; first += kWarpLanes) {
      const float own = score(ids_[min(first + Lane(), op_.slots - 1)]);
      for (int lane = 0; lane < min(kWarpLanes, op_.slots - first); ++lane)
        total += FromLane(own, lane);
    }
#pragma unroll 1
    for (int span = 0; sums_all && span * kSpan < op_.experts; ++span) {
      Run run = LoadRun(scores_, op_.experts, span);
#pragma unroll
      for (float& value : run.values) value = ExpertScore(Scoring::kSoftmax, value, top);
      total += SumSpan(run, LiveInRun(op_.experts, span), PlainSum{});
    }
#pragma unroll 1
    for (int slot = Lane(); slot < op_.slots; slot += kWarpLanes)
      emit(slot, RouteWeight(score(ids_[slot]), total, op_.scale));
  }

 private:
  static ASSAY_DEVICE int Expert(int i) { return Lane() * kLaneExperts + i; }
  ASSAY_DEVICE int LiveExpert(int i) const { return min(Expert(i), op_.experts - 1); }

  ASSAY_DEVICE void TakeBest(const float (&logits)[kLaneExperts],
                             const float (&biases)[kLaneExperts]) const {
    uint32_t merits[kLaneExperts];  // Zero once taken, or past the end.
    const auto rate = [&](Scoring scoring) {
#pragma unroll
      for (int i = 0; i < kLaneExperts; ++i) {
        const uint32_t merit = OrderedBits(ExpertMerit(scoring, logits[i], biases[i]));
        merits[i] = Expert(i) < op_.experts ? max(merit, 1U) : 0;
      }
    };
    op_.scoring == Scoring::kSoftmax ? rate(Scoring::kSoftmax) : rate(Scoring::kSqrtSoftplus);
#pragma unroll 1
    for (int slot = 0; slot < op_.slots; ++slot) {
      uint32_t best = 0;
#pragma unroll
      for (const uint32_t merit : merits) best = max(best, merit);
      const uint32_t holders = __ballot_sync(kAllLanes, best == ReduceMax<kWarpLanes>(best));
      int at = 0;
#pragma unroll
      for (int i = kLaneExperts - 1; i >= 0; --i) at = merits[i] == best ? i : at;
      const bool wins = holders << (kWarpLanes - 1 - Lane()) == 1U << (kWarpLanes - 1);
      if (wins) ids_[slot] = Expert(at);
#pragma unroll
      for (int i = 0; i < kLaneExperts; ++i) merits[i] = wins && i == at ? 0 : merits[i];
    }
  }

  const RouteOp& op_;
  float* scores_;
  int* ids_;
};

// For one column of one token. `result_of(slot)` points to its value in a route's result.
template <typename ResultOf, typename Reader>
ASSAY_DEVICE float SumOfRoutes(int slots, const float* weights, ResultOf result_of, Reader reader) {
  constexpr int kInFlight = 8;
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < slots; first += kInFlight) {
    float results[kInFlight];
    const auto load = [&] {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        results[i] = Reader::Load(result_of(min(first + i, slots - 1)));
    };
    load();
    reader.Await(results, load);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i < slots) sum = fmaf(weights[first + i], results[i], sum);
    }
  }
  return sum;
}

}  // namespace assay::cuda
