#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "gguf/index.h"

namespace assay {

struct TensorTotals {
  void Add(const GgufIndex& model, size_t tensor);

  int64_t tensors = 0;
  int64_t weights = 0;
  int64_t bytes = 0;
  bool sized = true;  // False if a layout is unknown, so that `bytes` includes padding.

  double bits_per_weight() const {
    return weights == 0 ? 0 : 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  }
};

struct Summary {
  struct OfType {
    TensorType type;
    TensorTotals totals;
  };

  int64_t file_bytes = 0;  // Over all parts.
  TensorTotals totals;
  std::vector<OfType> types;
};

// The type with the most weights comes first.
std::vector<Summary::OfType> ByWeights(const std::map<TensorType, TensorTotals>& types);

Summary Summarize(const GgufIndex& model);

}  // namespace assay
