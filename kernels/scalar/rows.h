// What happens to one row of activations before its products.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernels/arithmetic/norm.h"
#include "kernels/arithmetic/product.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/ops.h"

namespace assay::scalar {

// Thread-safe.
void Raise(const Fault& fault);

void RaiseUnlessFinite(std::span<const float> values, const Fault& fault);

// Adds the upper half to the lower until one value is left.
template <size_t kCount>
float SumHalves(std::array<float, kCount> values) {
  for (size_t distance = kCount / 2; distance > 0; distance /= 2) {
    for (size_t i = 0; i < distance; ++i) values[i] += values[i + distance];
  }
  return values[0];
}

// The row sum of norm.h, added to `total`. `step(sum, i)` takes value i into a run's sum.
template <typename Step>
float SumRow(size_t length, Step step, float total = 0) {
  for (size_t start = 0; start < length; start += kSpan) {
    std::array<float, kSpan / kRun> runs{};
    for (size_t i = 0; i < std::min<size_t>(kSpan, length - start); ++i) {
      runs[i / kRun] = step(runs[i / kRun], start + i);
    }
    total += SumHalves(runs);
  }
  return total;
}

RowStatistics Measure(const Norm& norm, std::span<const float> row, const Fault& fault);
RowStatistics MeasureWithoutWeight(float epsilon, std::span<const float> row, const Fault& fault);

// Copies the row if the norm is absent.
void Normalize(const Norm& norm, std::span<const float> row, const Fault& fault, float* out);

uint32_t PeakBits(std::span<const float> group);

Rounder RounderFor(std::span<const float> group, const Fault& fault);

}  // namespace assay::scalar
