#include "quantize/choose/knapsack.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.h"

namespace assay {
namespace {

Offers RandomOffers(Random& random, int items, int64_t most_bytes) {
  Offers all(items);
  for (std::vector<Offer>& offers : all) {
    const int64_t size = random.Int(1, most_bytes);
    const double sensitivity = random.Uniform(0, 1);
    offers.resize(random.Int(1, 5));
    for (Offer& offer : offers) {
      const int64_t bits = random.Int(2, 8);
      offer = {size * bits,
               sensitivity * random.Uniform(0.5F, 2) / static_cast<double>(1 << 2 * bits)};
    }
  }
  return all;
}

double LeastLoss(std::span<const std::vector<Offer>> items, int64_t budget) {
  if (items.empty()) return budget < 0 ? 1e9 : 0;
  double least = 1e9;
  for (const Offer& offer : items.front())
    least = std::min(least, offer.loss + LeastLoss(items.subspan(1), budget - offer.bytes));
  return least;
}

TEST(Knapsack, FindsWhatTryingEverythingFinds) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Offers items = RandomOffers(random, 6, trial % 2 == 0 ? 100 : int64_t{1} << 36);
    const int64_t least = TotalOf(items, SolveKnapsack(items, 0)).bytes;
    const int64_t budget = random.Int(least, 2 * least);
    const Offer total = TotalOf(items, SolveKnapsack(items, budget));
    EXPECT_LE(total.bytes, budget);
    EXPECT_NEAR(total.loss, LeastLoss(items, budget), total.loss * 1e-3) << trial;
  }
}

TEST(Knapsack, TakesNoBytesThatGainNothing) {
  const Offers items = {{{30, 0}, {10, 1}, {20, 0}}, {{5, 2}, {9, 3}}};
  EXPECT_EQ(SolveKnapsack(items, 1000), std::vector({2, 0}));
  EXPECT_TRUE(SolveKnapsack({}, 1000).empty());
}

TEST(Knapsack, IsNoWorseThanItsCurveWithManyItems) {
  Random random(2);
  const Offers items = RandomOffers(random, 3000, 1 << 24);
  const std::vector<Offer> curve = TradeOffCurve(items, 8);
  EXPECT_TRUE(std::ranges::is_sorted(curve, {}, &Offer::bytes));
  EXPECT_TRUE(std::ranges::is_sorted(curve, std::greater(), &Offer::loss));
  EXPECT_LT(curve.back().loss, curve[3].loss);
  const Offer total = TotalOf(items, SolveKnapsack(items, curve[3].bytes));
  EXPECT_LE(total.bytes, curve[3].bytes);
  EXPECT_LE(total.loss, curve[3].loss);
}

}  // namespace
}  // namespace assay
