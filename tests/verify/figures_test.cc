#include "verify/measure/figures.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace assay::measure {
namespace {

TEST(Figures, AreThoseOfTheTextbook) {
  Tally tally(true);
  tally.Add(10, {-1, -1, 0.1, true});
  tally.Add(11, {-3, -2, 0.6, false});
  tally.Add(12, {-2, -1.5F, 0.2, true});
  const Figures figures = std::move(tally).Finish();
  EXPECT_NEAR(figures.perplexity.value, std::exp(2), 1e-12);
  EXPECT_NEAR(figures.perplexity.error, std::exp(2) / std::sqrt(3), 1e-12);
  const Comparison both = figures.comparison.value();
  EXPECT_NEAR(both.perplexity_ratio.value, std::exp(0.5), 1e-12);
  EXPECT_NEAR(both.perplexity_ratio.error, std::exp(0.5) * 0.5 / std::sqrt(3), 1e-12);
  EXPECT_NEAR(both.mean_divergence.value, 0.3, 1e-12);
  EXPECT_NEAR(both.median.value, 0.2, 1e-7);
  EXPECT_NEAR(both.p90.value, 0.52, 1e-7);
  EXPECT_EQ(both.max_position, 11);
  EXPECT_EQ(both.top1_agreement.value, 2.0 / 3);
  EXPECT_NEAR(both.top1_agreement.error, 1.0 / 3, 1e-12);
}

TEST(Figures, ErrorsAreTheScatterOfRepeatedSamples) {
  constexpr int kRepeats = 300;
  Random random(1);
  RunningMean values, errors;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    std::vector<float> sample = random.Normals(1000);
    for (float& value : sample) value = std::exp(value);
    std::ranges::sort(sample);
    const Estimate tail = Quantile(sample, 0.99);
    values.Add(tail.value);
    errors.Add(tail.error);
  }
  EXPECT_NEAR(errors.estimate().value / (values.estimate().error * std::sqrt(kRepeats)), 1, 0.15);
}

TEST(Figures, OneHopelessTokenStaysFinite) {
  Tally tally(true);
  tally.Add(0, {-1e9F, 0, 1e9, false});
  const Figures figures = std::move(tally).Finish();
  EXPECT_TRUE(std::isfinite(figures.perplexity.value));
  EXPECT_EQ(figures.perplexity.error, 0);
  EXPECT_EQ(figures.comparison.value().p99_9.value, 1e9);
}

}  // namespace
}  // namespace assay::measure
