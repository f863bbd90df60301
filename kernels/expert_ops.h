// The operations around the products of a mixture of experts. See ops.h.
#pragma once

#include <cstdint>

#include "kernels/ops.h"

namespace assay {

constexpr int kMaxExperts = 1024;

enum class Scoring { kSoftmax, kSqrtSoftplus };

// Picks each token's experts, best first, and weighs them. After a fault the ids are still valid.
struct RouteOp {
  const float* logits = nullptr;  // [tokens][experts]
  int tokens = 0;
  int experts = 0;
  int slots = 0;
  Scoring scoring = Scoring::kSoftmax;
  const float* bias = nullptr;  // Counts in the choice, but not in the weights.
  // If there is a table, it makes the choice: [token id][slots].
  const int32_t* table = nullptr;
  const int32_t* token_ids = nullptr;
  bool normalized = true;  // Before `scale`, a token's weights add up to 1.
  float scale = 1;
  int32_t* ids = nullptr;    // [tokens][slots]
  float* weights = nullptr;  // [tokens][slots]
  Fault fault;
};

// out += the weighted sum of each token's routes, in the order of its slots
struct SumRoutesOp {
  const float* results = nullptr;  // Rows of `columns`.
  const int32_t* rows = nullptr;  // [tokens][slots]: where each route's result is, if not in order.
  const float* weights = nullptr;  // [tokens][slots]
  int tokens = 0;
  int slots = 0;
  int columns = 0;
  float* out = nullptr;  // [tokens][columns]
};

}  // namespace assay
