#include "kernels/scalar/rows.h"

#include <algorithm>
#include <atomic>

#include "kernels/arithmetic/product.h"

namespace assay::scalar {
namespace {

template <typename Step>
float SumRow(std::span<const float> row, Step step) {
  constexpr int kRuns = kSpan / kRun;
  float total = 0;
  for (size_t start = 0; start < row.size(); start += kSpan) {
    float runs[kRuns] = {};
    for (size_t i = 0; i < kSpan && start + i < row.size(); ++i) {
      runs[i / kRun] = step(runs[i / kRun], row[start + i]);
    }
    for (int distance = kRuns / 2; distance > 0; distance /= 2) {
      for (int i = 0; i < distance; ++i) runs[i] += runs[i + distance];
    }
    total += runs[0];
  }
  return total;
}

}  // namespace

void Raise(const Fault& fault) {
  const std::atomic_ref first(*fault.first);
  int32_t seen = first.load();
  while (fault.site < seen && !first.compare_exchange_weak(seen, fault.site)) {
  }
}

RowStatistics Measure(const Norm& norm, std::span<const float> row, const Fault& fault) {
  if (norm.weight == nullptr) return {};
  const RowStatistics statistics =
      MeasureRow(norm, static_cast<int>(row.size()), [&](auto step) { return SumRow(row, step); });
  if (!statistics.finite()) Raise(fault);
  return statistics;
}

void Normalize(const Norm& norm, std::span<const float> row, const Fault& fault, float* out) {
  if (norm.weight == nullptr) {
    std::ranges::copy(row, out);
    return;
  }
  const RowStatistics statistics = Measure(norm, row, fault);
  for (size_t i = 0; i < row.size(); ++i) {
    out[i] = statistics.Normalize(row[i], norm.weight[i], norm.bias != nullptr ? norm.bias[i] : 0);
  }
}

Rounder RounderFor(std::span<const float> group, const Fault& fault) {
  uint32_t peak = 0;
  for (const float x : group) peak = std::max(peak, MagnitudeBits(x));
  const Rounder rounder(peak);
  if (!rounder.in_range()) Raise(fault);
  return rounder;
}

}  // namespace assay::scalar
