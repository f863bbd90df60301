#include "inspect/summary.h"

#include <algorithm>

namespace assay {

void TensorTotals::Add(const GgufIndex& model, size_t tensor) {
  ++tensors;
  // The file's size does not bound the shapes of unknown types.
  weights += std::min(model.tensors()[tensor].elements(), INT64_MAX - weights);
  bytes += model.location(tensor).bytes;
  sized &= model.location(tensor).exact;
}

std::vector<Summary::OfType> ByWeights(const std::map<TensorType, TensorTotals>& types) {
  std::vector<Summary::OfType> sorted;
  sorted.reserve(types.size());
  for (const auto& [type, totals] : types) sorted.push_back({type, totals});
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return a.totals.weights > b.totals.weights;
  });
  return sorted;
}

Summary Summarize(const GgufIndex& model) {
  Summary summary;
  for (const GgufIndex::Part& part : model.parts()) summary.file_bytes += part.size;
  std::map<TensorType, TensorTotals> by_type;
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    summary.totals.Add(model, i);
    by_type[model.tensors()[i].type].Add(model, i);
  }
  summary.types = ByWeights(by_type);
  return summary;
}

}  // namespace assay
