#include "inspect/summary.h"

#include <algorithm>
#include <map>

namespace assay {
namespace {

void Count(const TensorInfo& tensor, TensorTotals& totals) {
  ++totals.tensors;
  // The file's size does not bound the shapes of unknown types.
  totals.weights += std::min(tensor.elements(), INT64_MAX - totals.weights);
  if (FindType(tensor.type) != nullptr) {
    totals.bytes += tensor.bytes();
  } else {
    totals.sized = false;
  }
}

}  // namespace

Summary Summarize(const GgufReader& model) {
  Summary summary;
  for (const GgufReader::Part& part : model.parts()) summary.file_bytes += part.size;
  std::map<TensorType, TensorTotals> by_type;
  for (const TensorInfo& tensor : model.tensors()) {
    Count(tensor, summary.totals);
    Count(tensor, by_type[tensor.type]);
  }
  for (const auto& [type, totals] : by_type) summary.types.push_back({type, totals});
  std::stable_sort(summary.types.begin(), summary.types.end(), [](const auto& a, const auto& b) {
    return a.totals.weights > b.totals.weights;
  });
  return summary;
}

}  // namespace assay
