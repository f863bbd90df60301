// Sums and peaks of a row of activations. The loops are plain ones that the compiler vectorizes.
#if defined(ASSAY_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_ROWS_INL_H
#undef ASSAY_CPU_ROWS_INL_H
#else
#define ASSAY_CPU_ROWS_INL_H
#endif

#include <algorithm>

#include "kernels/arithmetic/norm.h"
#include "kernels/arithmetic/product.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/cpu/vectors-inl.h"
#include "kernels/scalar/rows.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

// Adds the upper half of `values` to the lower until one is left.
template <int kCount>
HWY_INLINE float SumHalves(float* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    for (int i = 0; i < kCount / 2; ++i) values[i] += values[kCount / 2 + i];
    return SumHalves<kCount / 2>(values);
  }
}

template <typename Step>
float SumRow(const float* row, int length, Step step) {
  constexpr int kRuns = kSpan / kRun;
  float total = 0;
  for (; length > 0; row += kSpan, length -= kSpan) {
    const int count = std::min(length, kSpan);
    const int whole_runs = count / kRun;
    float runs[kRuns] = {};
    for (int run = 0; run < whole_runs; ++run) {
      float sum = 0;
      ASSAY_UNROLLED
      for (int i = 0; i < kRun; ++i) sum = step(sum, row[run * kRun + i]);
      runs[run] = sum;
    }
    for (int i = whole_runs * kRun; i < count; ++i) {
      runs[whole_runs] = step(runs[whole_runs], row[i]);
    }
    total += SumHalves<kRuns>(runs);
  }
  return total;
}

HWY_INLINE RowStatistics MeasureAny(const Norm& norm, const float* row, int length,
                                    const Fault& fault) {
  const RowStatistics statistics =
      MeasureRow(norm, length, [&](auto step) HWY_ATTR { return SumRow(row, length, step); });
  if (!statistics.finite()) scalar::Raise(fault);
  return statistics;
}

HWY_INLINE RowStatistics Measure(const Norm& norm, const float* row, int length,
                                 const Fault& fault) {
  return norm.weight != nullptr ? MeasureAny(norm, row, length, fault) : RowStatistics{};
}

// Channels from `first`, copied if the norm is absent.
inline void Normalize(const Norm& norm, RowStatistics statistics, const float* row, int first,
                      int count, float* HWY_RESTRICT out) {
  row += first;
  if (norm.weight == nullptr) {
    std::copy_n(row, count, out);
  } else if (const float* weight = norm.weight + first; norm.bias == nullptr) {
    for (int i = 0; i < count; ++i) out[i] = statistics.Normalize(row[i], weight[i], 0);
  } else {
    const float* bias = norm.bias + first;
    for (int i = 0; i < count; ++i) out[i] = statistics.Normalize(row[i], weight[i], bias[i]);
  }
}

template <Combine kCombine>
HWY_INLINE void CombineScaled(const float* HWY_RESTRICT values, int count, float scale,
                              float* HWY_RESTRICT out) {
  for (int i = 0; i < count; ++i) out[i] = Combined(kCombine, out[i], values[i]) * scale;
}

inline void NormalizeToken(const NormalizeOp& op, int token) {
  using enum Combine;
  const ProjectionInput& input = op.input;
  const float* row = input.Row(token);
  const RowStatistics statistics = Measure(input.norm, row, input.columns, input.fault);
  for (int first = 0; first < input.columns; first += kSpan) {
    const int count = std::min(kSpan, input.columns - first);
    HWY_ALIGN float values[kSpan];
    Normalize(input.norm, statistics, row, first, count, values);
    float* out = op.out + int64_t{token} * input.columns + first;
    if (op.combine == kReplace) CombineScaled<kReplace>(values, count, op.scale, out);
    if (op.combine == kAdd) CombineScaled<kAdd>(values, count, op.scale, out);
    if (op.combine == kMultiply) CombineScaled<kMultiply>(values, count, op.scale, out);
  }
}

HWY_INLINE void AddWeighted(float weight, const float* HWY_RESTRICT values, int count,
                            float* HWY_RESTRICT sums) {
  for (int i = 0; i < count; ++i) sums[i] = fmaf(weight, values[i], sums[i]);
}

HWY_INLINE uint32_t PeakBits(const float* group, int count) {
  uint32_t peak = 0;
  for (int i = 0; i < count; ++i) peak = std::max(peak, MagnitudeBits(group[i]));
  return peak;
}

HWY_INLINE void RaiseUnlessFinite(const float* values, int count, const Fault& fault) {
  if (!IsFinite(FromBits(PeakBits(values, count)))) scalar::Raise(fault);
}

HWY_INLINE Rounder RounderFor(const float* group, int count, const Fault& fault) {
  const Rounder rounder(PeakBits(group, count));
  if (!rounder.in_range()) scalar::Raise(fault);
  return rounder;
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
