// Chooses a token's experts, and adds up their results.
#if defined(ASSAY_CPU_ROUTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_ROUTES_INL_H
#undef ASSAY_CPU_ROUTES_INL_H
#else
#define ASSAY_CPU_ROUTES_INL_H
#endif

#include <algorithm>

#include "kernels/arithmetic/routing.h"
#include "kernels/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <Scoring kScoring>
HWY_INLINE void ChooseExperts(const RouteOp& op, const float* logits, int32_t* ids) {
  static constexpr float kNoBias[kMaxExperts] = {};
  const float* bias = op.bias != nullptr ? op.bias : kNoBias;
  const int experts = op.experts;
  HWY_ALIGN uint32_t merits[kMaxExperts];
  for (int e = 0; e < experts; ++e) {
    merits[e] = OrderedBits(ExpertMerit(kScoring, logits[e], bias[e]));
  }
  for (int slot = 0; slot < op.slots; ++slot) {
    uint32_t best = 0;
    for (int e = 0; e < experts; ++e) best = std::max(best, merits[e]);
    int first = experts;
    for (int e = 0; e < experts; ++e) first = std::min(first, merits[e] == best ? e : experts);
    merits[first] = 0;
    ids[slot] = first;
  }
}

template <Scoring kScoring>
HWY_INLINE void RouteBy(const RouteOp& op, int64_t token) {
  const int experts = op.experts;
  const float* logits = op.logits + token * experts;
  int32_t* ids = op.ids + token * op.slots;
  RaiseUnlessFinite(logits, experts, op.fault);
  if (op.table == nullptr) {
    ChooseExperts<kScoring>(op, logits, ids);
  } else {
    std::copy_n(op.table + int64_t{op.token_ids[token]} * op.slots, op.slots, ids);
  }

  const float top = *std::max_element(logits, logits + experts);
  HWY_ALIGN float scores[kMaxExperts];
  for (int e = 0; e < experts; ++e) scores[e] = ExpertScore(kScoring, logits[e], top);
  float total = 0;
  for (int slot = 0; slot < op.slots; ++slot) total += scores[ids[slot]];
  if (!op.normalized) {
    total = kScoring == Scoring::kSoftmax ? SumRow(scores, experts, PlainSum{}) : 1;
  }
  float* weights = op.weights + token * op.slots;
  for (int slot = 0; slot < op.slots; ++slot) {
    weights[slot] = RouteWeight(scores[ids[slot]], total, op.scale);
  }
}

inline void Route(const RouteOp& op, int token) {
  if (op.scoring == Scoring::kSoftmax) return RouteBy<Scoring::kSoftmax>(op, token);
  RouteBy<Scoring::kSqrtSoftplus>(op, token);
}

inline void SumRoutes(const SumRoutesOp& op, int token) {
  constexpr int kPiece = 16 * kSpan;
  const int64_t first_route = int64_t{token} * op.slots;
  for (int first = 0; first < op.columns; first += kPiece) {
    const int count = std::min(kPiece, op.columns - first);
    HWY_ALIGN float sums[kPiece];
    std::fill_n(sums, count, 0.0F);
    for (int64_t route = first_route; route < first_route + op.slots; ++route) {
      const int64_t row = op.rows != nullptr ? op.rows[route] : route;
      AddWeighted(op.weights[route], op.results + row * op.columns + first, count, sums);
    }
    float* out = op.out + int64_t{token} * op.columns + first;
    for (int i = 0; i < count; ++i) out[i] += sums[i];
  }
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
