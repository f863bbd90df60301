#include "runtime/divergence.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "hwy/highway.h"

namespace assay {
namespace {

using Row = std::vector<float>;

std::vector<double> ExactLogs(const Row& logits) {
  const double peak = *std::ranges::max_element(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - peak);
  std::vector<double> logs;
  for (const double logit : logits) logs.push_back(logit - peak - std::log(sum));
  return logs;
}

double ExactDivergence(const Row& reference, const Row& logits, double floor = -DBL_MAX) {
  const std::vector<double> p = ExactLogs(reference);
  const std::vector<double> q = ExactLogs(logits);
  double sum = 0;
  for (size_t i = 0; i < p.size(); ++i) sum += p[i] > floor ? std::exp(p[i]) * (p[i] - q[i]) : 0;
  return sum;
}

Row LogsOf(Row logits) {
  LogSoftmax(logits).Write(logits);
  return logits;
}

Row Disturbed(Row logits, float deviation, Random& random) {
  for (float& logit : logits) logit += deviation * random.Normal();
  return logits;
}

TEST(Divergence, LogProbabilitiesAgreeWithFloat64) {
  Random random(1);
  for (const int size : {1, 2, 15, 16, 17, 511, 513, 50257}) {
    const Row logits = random.Normals(size, 4);
    const std::vector<double> exact = ExactLogs(logits);
    const Row logs = LogsOf(logits);
    for (int i = 0; i < size; ++i) ASSERT_NEAR(logs[i], exact[i], 3e-7 * (1 - exact[i]));
    const LogSoftmax row(logits);
    EXPECT_EQ(row.At(size - 1), logs.back());
    EXPECT_EQ(row.highest(), *std::ranges::max_element(logs));
    EXPECT_EQ(row.lowest(), *std::ranges::min_element(logs));
  }
}

TEST(Divergence, IsAccurateFromLargeToTiny) {
  Random random(2);
  const Row reference = random.Normals(30011, 3);
  for (const float deviation : {10.0F, 1.0F, 0.2F, 1e-2F, 1e-3F, 2e-4F}) {
    const Row logits = Disturbed(reference, deviation, random);
    const double exact = ExactDivergence(reference, logits);
    EXPECT_NEAR(LogSoftmax(logits).DivergenceFrom(LogsOf(reference)), exact,
                exact * (deviation > 0.1 ? 1e-5 : 2e-3))
        << deviation;
  }
  EXPECT_EQ(LogSoftmax(reference).DivergenceFrom(LogsOf(reference)), 0);
}

TEST(Divergence, APartialSumLeavesOutTheFloor) {
  Random random(3);
  const Row reference = random.Normals(5000, 3);
  const Row logits = Disturbed(reference, 1, random);
  EXPECT_NEAR(LogSoftmax(logits).PartialDivergenceFrom(LogsOf(reference), -8),
              ExactDivergence(reference, logits, -8), 1e-5);
}

TEST(Divergence, StaysFiniteForAnyFiniteLogits) {
  const Row one = {FLT_MAX, -FLT_MAX, 0};
  const Row other = {-FLT_MAX, FLT_MAX, -0.0F};
  EXPECT_EQ(LogSoftmax(one).At(0), 0);
  EXPECT_NEAR(LogSoftmax(one).DivergenceFrom(LogsOf(other)), 1e9, 1e3);
}

TEST(Divergence, GivesTheSameBitsOnEveryTargetAndInAnyRoundingMode) {
  Random random(4);
  const Row reference = random.Normals(4099, 5);
  const Row logits = Disturbed(reference, 0.3F, random);
  const auto measure = [&] {
    const Row logs = LogsOf(reference);
    const LogSoftmax row(logits);
    return std::tuple(logs, row.DivergenceFrom(logs), row.PartialDivergenceFrom(logs, -16));
  };
  const auto expected = measure();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::fesetround(FE_UPWARD);
    const auto found = measure();
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(found, expected) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace assay
