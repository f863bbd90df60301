#include "kernels/scalar/experts.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "kernels/arithmetic/routing.h"
#include "kernels/scalar/rows.h"

namespace assay::scalar {
namespace {

void Choose(const RouteOp& op, std::span<const float> logits, std::span<int32_t> ids) {
  std::vector<uint64_t> ranks(op.experts);
  for (int e = 0; e < op.experts; ++e) {
    ranks[e] = Rank(ExpertMerit(op.scoring, logits[e], op.bias != nullptr ? op.bias[e] : 0), e);
  }
  std::partial_sort(ranks.begin(), ranks.begin() + op.slots, ranks.end(), std::greater());
  for (int slot = 0; slot < op.slots; ++slot) ids[slot] = IndexOfRank(ranks[slot]);
}

void RouteToken(const RouteOp& op, int64_t token) {
  const std::span logits(op.logits + token * op.experts, op.experts);
  const std::span ids(op.ids + token * op.slots, op.slots);
  RaiseUnlessFinite(logits, op.fault);
  if (op.table != nullptr) {
    std::copy_n(op.table + int64_t{op.token_ids[token]} * op.slots, op.slots, ids.begin());
  } else {
    Choose(op, logits, ids);
  }

  const float top = std::ranges::max(logits);
  const auto score = [&](int e) { return ExpertScore(op.scoring, logits[e], top); };
  float total = op.normalized ? 0 : 1;
  if (op.normalized) {
    for (const int32_t id : ids) total += score(id);
  } else if (op.scoring == Scoring::kSoftmax) {
    total = SumRow(logits.size(),
                   [&](float sum, size_t e) { return sum + score(static_cast<int>(e)); });
  }
  for (int slot = 0; slot < op.slots; ++slot) {
    op.weights[token * op.slots + slot] = RouteWeight(score(ids[slot]), total, op.scale);
  }
}

}  // namespace

void Route(const RouteOp& op, ThreadPool& pool) {
  pool.ParallelFor(op.tokens, [&](int64_t token, int /*worker*/) { RouteToken(op, token); });
}

void SumRoutes(const SumRoutesOp& op, ThreadPool& pool) {
  pool.ParallelFor(op.tokens, [&](int64_t token, int /*worker*/) {
    std::vector<float> sums(op.columns);
    for (int64_t route = token * op.slots; route < (token + 1) * op.slots; ++route) {
      const float* result = op.results + (op.rows != nullptr ? op.rows[route] : route) * op.columns;
      for (int i = 0; i < op.columns; ++i) sums[i] = fmaf(op.weights[route], result[i], sums[i]);
    }
    for (int i = 0; i < op.columns; ++i) op.out[token * op.columns + i] += sums[i];
  });
}

}  // namespace assay::scalar
