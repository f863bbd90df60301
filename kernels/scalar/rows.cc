#include "kernels/scalar/rows.h"

#include <algorithm>
#include <atomic>

namespace assay::scalar {
namespace {

RowStatistics MeasureAny(const Norm& norm, std::span<const float> row, const Fault& fault) {
  const RowStatistics statistics = MeasureRow(norm, static_cast<int>(row.size()), [&](auto step) {
    return SumRow(row.size(), [&](float sum, size_t i) { return step(sum, row[i]); });
  });
  if (!statistics.finite()) Raise(fault);
  return statistics;
}

}  // namespace

void Raise(const Fault& fault) {
  const std::atomic_ref first(*fault.first);
  int32_t seen = first.load();
  while (fault.site < seen && !first.compare_exchange_weak(seen, fault.site)) {
  }
}

void RaiseUnlessFinite(std::span<const float> values, const Fault& fault) {
  if (!IsFinite(FromBits(PeakBits(values)))) Raise(fault);
}

RowStatistics Measure(const Norm& norm, std::span<const float> row, const Fault& fault) {
  return norm.weight != nullptr ? MeasureAny(norm, row, fault) : RowStatistics{};
}

RowStatistics MeasureWithoutWeight(float epsilon, std::span<const float> row, const Fault& fault) {
  return MeasureAny({.epsilon = epsilon}, row, fault);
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

uint32_t PeakBits(std::span<const float> group) {
  uint32_t peak = 0;
  for (const float x : group) peak = std::max(peak, MagnitudeBits(x));
  return peak;
}

Rounder RounderFor(std::span<const float> group, const Fault& fault) {
  const Rounder rounder(PeakBits(group));
  if (!rounder.in_range()) Raise(fault);
  return rounder;
}

}  // namespace assay::scalar
