#include "runtime/divergence.h"

#include <algorithm>
#include <array>

#include "base/float_mode.h"
#include "kernels/math/narrow.h"
#include "kernels/math/wide.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/divergence.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// Plain loops, which the compiler vectorizes for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

using Totals = LogSoftmax::Totals;
using Row = std::span<const float>;

// The floor keeps it finite, however far apart the logits are.
HWY_INLINE float LogProbability(float logit, Totals totals) {
  return Larger((logit - totals.peak) - totals.log_sum, -1e9F);
}

// Term i goes to lane i % 16 in float64, in rising order. Then the lanes are added in order.
template <typename Term>
HWY_INLINE double Sum(size_t count, Term term) {
  constexpr size_t kLanes = 16;
  constexpr size_t kStretch = 512;
  std::array<double, kLanes> lanes{};
  alignas(64) std::array<float, kStretch> terms{};
  for (size_t first = 0; first < count; first += kStretch) {
    const size_t length = std::min(kStretch, count - first);
    for (size_t i = 0; i < length; ++i) terms[i] = term(first + i);
    std::fill(terms.begin() + length, terms.end(), 0.0F);
    for (size_t i = 0; i < kStretch; i += kLanes) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += terms[i + lane];
    }
  }
  double sum = 0;
  for (const double lane : lanes) sum += lane;
  return sum;
}

// Turns a float's bits into an integer that orders like it, and back.
HWY_INLINE int32_t Reorder(int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

Totals Measure(Row logits) {
  int32_t low = INT32_MAX;
  int32_t high = INT32_MIN;
  for (const float logit : logits) {
    const int32_t rank = Reorder(static_cast<int32_t>(ToBits(logit)));
    low = std::min(low, rank);
    high = std::max(high, rank);
  }
  const float peak = FromBits(Reorder(high));
  const double sum = Sum(logits.size(), [=](size_t i) HWY_ATTR { return Exp(logits[i] - peak); });
  return {FromBits(Reorder(low)), peak, static_cast<float>(wide::Log(sum))};
}

void WriteRow(Row logits, Totals totals, float* out) {
  for (size_t i = 0; i < logits.size(); ++i) out[i] = LogProbability(logits[i], totals);
}

// Adds up p log(p / q) + q - p. The last two sum to nothing, but they make each term positive and
// of second order, so that the rounding of log_sum cancels instead of swamping a small divergence.
double Divergence(Row logits, Totals totals, Row reference) {
  return Sum(logits.size(), [=](size_t i) HWY_ATTR {
    const float log_q = LogProbability(logits[i], totals);
    const float gap = reference[i] - log_q;
    const float p = Exp(reference[i]);
    const float top = fmaf(fmaf(1.0F / 720, gap, -1.0F / 120), gap, 1.0F / 24);
    const float series = fmaf(fmaf(top, gap, -1.0F / 6), gap, 0.5F);
    const float near = p * (gap * gap * series);
    const float far = Larger(fmaf(p, gap, Exp(log_q) - p), 0.0F);
    return fabsf(gap) < 0.25F ? near : far;
  });
}

double PartialDivergence(Row logits, Totals totals, Row reference, float floor) {
  return Sum(logits.size(), [=](size_t i) HWY_ATTR {
    const float term = Exp(reference[i]) * (reference[i] - LogProbability(logits[i], totals));
    return reference[i] > floor ? term : 0.0F;
  });
}

}  // namespace
}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(Measure);
HWY_EXPORT(WriteRow);
HWY_EXPORT(Divergence);
HWY_EXPORT(PartialDivergence);

namespace {

float LogProbabilityOf(float logit, LogSoftmax::Totals totals) {
  const ScopedDefaultFloatMode mode;
  float result = 0;
  HWY_DYNAMIC_DISPATCH(WriteRow)({&logit, 1}, totals, &result);
  return result;
}

}  // namespace

LogSoftmax::LogSoftmax(std::span<const float> logits) : logits_(logits) {
  const ScopedDefaultFloatMode mode;
  totals_ = HWY_DYNAMIC_DISPATCH(Measure)(logits);
}

float LogSoftmax::At(int32_t token) const { return LogProbabilityOf(logits_[token], totals_); }
float LogSoftmax::highest() const { return LogProbabilityOf(totals_.peak, totals_); }
float LogSoftmax::lowest() const { return LogProbabilityOf(totals_.least, totals_); }

void LogSoftmax::Write(std::span<float> out) const {
  const ScopedDefaultFloatMode mode;
  HWY_DYNAMIC_DISPATCH(WriteRow)(logits_, totals_, out.data());
}

double LogSoftmax::DivergenceFrom(std::span<const float> reference) const {
  const ScopedDefaultFloatMode mode;
  return HWY_DYNAMIC_DISPATCH(Divergence)(logits_, totals_, reference);
}

double LogSoftmax::PartialDivergenceFrom(std::span<const float> reference, float floor) const {
  const ScopedDefaultFloatMode mode;
  return HWY_DYNAMIC_DISPATCH(PartialDivergence)(logits_, totals_, reference, floor);
}

}  // namespace assay
#endif
