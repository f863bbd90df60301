#include "runtime/sampling.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

// The usual definition, by sorting and with libm.
std::vector<double> Probabilities(const std::vector<float>& logits, const Sampling& sampling) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  if (sampling.top_k > 0) order.resize(std::min<size_t>(order.size(), sampling.top_k));
  const auto weight = [&](size_t token) {
    return std::exp((logits[token] - logits[order.front()]) / sampling.temperature);
  };
  double total = 0;
  for (const size_t token : order) total += weight(token);
  std::vector<double> kept(logits.size());
  double sum = 0;
  for (const size_t token : order) {
    if (sum >= sampling.top_p * total || weight(token) < sampling.min_p) break;
    sum += kept[token] = weight(token);
  }
  for (double& probability : kept) probability /= sum;
  return kept;
}

TEST(Sampler, DrawsFromTheUsualDistribution) {
  constexpr int kDraws = 3000;
  Random random(1);
  for (int round = 0; round < 24; ++round) {
    std::vector<float> logits =
        random.Normals(round % 8 == 1 ? 150 * round + 200 : random.Int(1, 70), 2);
    // With ties, which go to the lowest id.
    if (round % 3 == 0) std::ranges::transform(logits, logits.begin(), floorf);
    const Sampling sampling = {.temperature = 0.3 * random.Int(1, 9),
                               .top_k = (round & 1) != 0 ? 1 + round : 0,
                               .top_p = (round & 2) != 0 ? 0.0123 * random.Int(20, 80) : 1,
                               .min_p = (round & 4) != 0 ? 0.07 : 0,
                               .seed = round};
    Sampler sampler(sampling);
    std::vector<int> counts(logits.size());
    for (int position = 0; position < kDraws; ++position)
      ++counts[sampler.Choose(logits, position)];
    const std::vector<double> expected = Probabilities(logits, sampling);
    for (size_t token = 0; token < logits.size(); ++token) {
      const double mean = kDraws * expected[token];
      EXPECT_NEAR(counts[token], mean, mean == 0 ? 0 : 4.5 * std::sqrt(mean) + 2) << round;
    }
  }
}

TEST(Sampler, KeepingOneTokenIsGreedyForAnyFiniteLogits) {
  const std::vector<float> logits = {-3e38F, 1, 3e38F, -0.0F, 3e38F};
  for (const double temperature : {0.001, 1.0, 1000.0}) {
    for (int seed = 0; seed < 20; ++seed) {
      EXPECT_EQ(Sampler({.temperature = temperature, .top_k = 1, .seed = seed}).Choose(logits, 5),
                2);
      EXPECT_EQ(Sampler({.temperature = temperature, .top_p = 1e-300, .seed = seed})
                    .Choose(std::vector{-0.0F, 0.0F, -0.0F}, 5),
                0);
    }
  }
}

TEST(Sampler, AChoiceDependsOnNeitherEarlierOnesNorTheRoundingMode) {
  const std::vector<float> logits = Random(2).Normals(5000, 1);
  const Sampling sampling = {.temperature = 0.9, .top_p = 0.9, .seed = 7};
  Sampler used(sampling);
  for (int position = 0; position < 100; ++position) {
    std::fesetround(FE_UPWARD);
    const int32_t token = used.Choose(logits, position);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(token, Sampler(sampling).Choose(logits, position));
  }
}

TEST(Sampling, RefusesSettingsOutOfRange) {
  EXPECT_OK(Sampling().Check());
  for (const double bad : {-1.0, 1e9, double{NAN}}) {
    EXPECT_ERROR(Sampling{.temperature = bad}.Check(), "temperature");
    EXPECT_ERROR(Sampling{.top_p = bad}.Check(), "top_p");
    EXPECT_ERROR(Sampling{.min_p = bad}.Check(), "min_p");
  }
}

}  // namespace
}  // namespace assay
