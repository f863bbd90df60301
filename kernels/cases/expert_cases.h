// Seeded cases of the operations around experts. See op_cases.h.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cases/op_cases.h"

namespace assay {

struct RouteCase {
  RouteOp op;  // Without its arrays.
  std::vector<float> logits, bias;
  std::vector<int32_t> table, token_ids;

  RouteCase(const RouteOp& op, Random& random);

  void AddTable(Random& random);

  // The ids and then the weights, each [tokens + 1][slots].
  OpResult Run(Backend& backend) const;
};

struct SumRoutesCase {
  SumRoutesOp op;  // Without its arrays.
  std::vector<float> results, weights, old_output;
  std::vector<int32_t> rows;

  SumRoutesCase(const SumRoutesOp& op, bool with_rows, Random& random);

  OpResult Run(Backend& backend) const;
};

}  // namespace assay
