#include "quantize/output_importances.h"

#include <algorithm>

#include "base/float_mode.h"
#include "base/status.h"

namespace assay {
namespace {

// A gain four times the usual one. Smaller differences say little about the inputs.
constexpr double kOutlier = 16;

// No column's square is more than this times the mean, so it bounds the importances too.
constexpr int64_t kMaxColumns = 1 << 20;

std::vector<float> Outliers(const std::vector<float>& gains) {
  const ScopedDefaultFloatMode float_mode;
  double energy = 0;
  for (const double gain : gains) energy += gain * gain;
  std::vector<float> importances;
  for (size_t i = 0; i < gains.size(); ++i) {
    const double share = double{gains[i]} * gains[i] * static_cast<double>(gains.size()) / energy;
    if (share > kOutlier) {  // Never for NaN, which the pipeline reports when it copies the norm.
      importances.resize(gains.size(), 1);
      importances[i] = static_cast<float>(share);
    }
  }
  return importances;
}

}  // namespace

absl::StatusOr<std::vector<float>> OutputImportances(const ModelSource& source, int64_t columns) {
  const std::span<const TensorInfo> tensors = source.tensors();
  const auto norm = std::find_if(tensors.begin(), tensors.end(), [&](const TensorInfo& tensor) {
    return tensor.name == "output_norm.weight" && tensor.type == TensorType::kF32 &&
           tensor.shape == std::vector{columns};
  });
  if (norm == tensors.end() || columns > kMaxColumns) return std::vector<float>();
  std::vector<float> gains(columns);
  ASSAY_RETURN_IF_ERROR(
      source.ReadRows(norm - tensors.begin(), 0, std::as_writable_bytes(std::span(gains))));
  return Outliers(gains);
}

}  // namespace assay
