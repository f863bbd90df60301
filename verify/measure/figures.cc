#include "verify/measure/figures.h"

#include <algorithm>
#include <cmath>

#include "base/float_mode.h"
#include "kernels/math/wide.h"

namespace assay::measure {
namespace {

// Stays finite for a model that is certain and wrong.
double BoundedExp(double x) { return wide::Exp(std::clamp(x, -600.0, 600.0)); }

Estimate Exponential(const RunningMean& logarithms) {
  const Estimate mean = logarithms.estimate();
  const double value = BoundedExp(mean.value);
  return {value, value * mean.error};
}

Estimate Root(const RunningMean& squares) {
  const Estimate mean = squares.estimate();
  const double value = std::sqrt(mean.value);
  return {value, value > 0 ? mean.error / (2 * value) : 0};
}

double Interpolate(std::span<const float> values, double share) {
  const double rank = std::clamp(share, 0.0, 1.0) * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(rank);
  const double low = values[below];
  const double high = values[std::min(below + 1, values.size() - 1)];
  return low + (rank - static_cast<double>(below)) * (high - low);
}

}  // namespace

void RunningMean::Add(double value) {
  const double gap = value - mean_;
  mean_ += gap / static_cast<double>(++count_);
  spread_ += gap * (value - mean_);
}

Estimate RunningMean::estimate() const {
  const auto count = static_cast<double>(count_);
  return {mean_, count_ > 1 ? std::sqrt(spread_ / (count * (count - 1))) : 0};
}

Estimate Quantile(std::span<const float> values, double share) {
  const double deviation = std::sqrt(share * (1 - share) / static_cast<double>(values.size()));
  return {Interpolate(values, share),
          (Interpolate(values, share + deviation) - Interpolate(values, share - deviation)) / 2};
}

void Tally::Add(int64_t position, const TokenScore& score) {
  const ScopedDefaultFloatMode float_mode;
  loss_.Add(-score.log_probability);
  if (!compares_) return;
  reference_loss_.Add(-score.reference_log_probability);
  extra_loss_.Add(double{score.reference_log_probability} - score.log_probability);
  divergence_.Add(score.divergence);
  agreement_.Add(score.same_likeliest ? 1 : 0);
  const double change =
      BoundedExp(score.log_probability) - BoundedExp(score.reference_log_probability);
  change_.Add(change);
  change_squared_.Add(change * change);
  if (divergences_.empty() || score.divergence > max_divergence_) {
    max_divergence_ = score.divergence;
    max_position_ = position;
  }
  divergences_.push_back(static_cast<float>(score.divergence));
}

Figures Tally::Finish() && {
  const ScopedDefaultFloatMode float_mode;
  Figures figures = {.tokens = loss_.count(), .perplexity = Exponential(loss_)};
  if (!compares_) return figures;
  std::ranges::sort(divergences_);
  // A running mean is rounded, and a threshold may be this very fraction.
  const auto count = static_cast<double>(figures.tokens);
  Estimate agreement = agreement_.estimate();
  agreement.value = std::round(agreement.value * count) / count;
  figures.comparison = {.reference_perplexity = Exponential(reference_loss_),
                        .perplexity_ratio = Exponential(extra_loss_),
                        .mean_divergence = divergence_.estimate(),
                        .median = Quantile(divergences_, 0.5),
                        .p90 = Quantile(divergences_, 0.9),
                        .p95 = Quantile(divergences_, 0.95),
                        .p99 = Quantile(divergences_, 0.99),
                        .p99_9 = Quantile(divergences_, 0.999),
                        .max_divergence = max_divergence_,
                        .max_position = max_position_,
                        .top1_agreement = agreement,
                        .mean_probability_change = change_.estimate(),
                        .rms_probability_change = Root(change_squared_)};
  return figures;
}

}  // namespace assay::measure
