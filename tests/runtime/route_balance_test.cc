#include "runtime/experts/route_balance.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "base/random.h"
#include "tests/support/files.h"

namespace assay {
namespace {

using Lists = std::vector<std::vector<int32_t>>;
using testing::ElementsAre;

std::vector<size_t> Loads(const RouteBalancer& balancer, const std::vector<int32_t>& experts) {
  Lists routes;
  balancer.Assign(experts, routes);
  std::vector<size_t> loads;
  for (const auto& list : routes) loads.push_back(list.size());
  return loads;
}

TEST(QuarterSlots, FollowTheModelsOwnTopK) {
  EXPECT_THAT(QuarterSlots(6, {{4.4, 1}}), ElementsAre(20, 4));
  EXPECT_THAT(QuarterSlots(4, {{4.4, 1}}), ElementsAre(13, 3));
  EXPECT_THAT(QuarterSlots(4, {{1, 4.4}}), ElementsAre(3, 13));
  EXPECT_THAT(QuarterSlots(6, {{3, 2, 1}}), ElementsAre(12, 8, 4));
}

TEST(QuarterSlots, AreThoseOfLucebox) {
  const std::string path = "vectors/qtype-105-106/route-balance.json";
  SKIP_WITHOUT_SHARED(path);
  const Json cases = Json::parse(Contents(SharedPath(path))).at("cases");
  ASSERT_FALSE(cases.empty());
  for (const Json& known : cases) {
    EXPECT_EQ(QuarterSlots(known.at("top_k"), {{known.at("rate").get<double>(), 1.0}}).front(),
              known.at("main_quarter_slots").get<int>())
        << known.dump();
  }
}

TEST(RouteBalancer, GivesABatchOneQuota) {
  const ExpertRange both[] = {{0, 8}, {0, 8}};
  const auto loads = [&](int top_k, size_t tokens) {
    return Loads({both, {4.4, 1}, top_k}, std::vector<int32_t>(top_k * tokens, 3));
  };
  EXPECT_THAT(loads(6, 1), ElementsAre(5, 1));
  EXPECT_THAT(loads(6, 5), ElementsAre(25, 5));
  EXPECT_THAT(loads(4, 1), ElementsAre(3, 1));
  EXPECT_THAT(loads(4, 5), ElementsAre(16, 4));
  EXPECT_THAT(loads(4, 2048), ElementsAre(2048 * 3.25, 2048 * 0.75));
}

TEST(RouteBalancer, CountsRoutesWithoutAChoiceFirst) {
  const RouteBalancer balancer({{{0, 6}, {2, 6}}}, {1, 1}, 4);
  EXPECT_THAT(Loads(balancer, {2, 3, 0, 1}), ElementsAre(2, 2));
  EXPECT_THAT(Loads(balancer, {2, 6, 7, 7}), ElementsAre(1, 3));
}

TEST(RouteBalancer, KeepsAnExpertsRoutesTogether) {
  Lists routes;
  RouteBalancer({{{0, 4}, {0, 4}}}, {1, 1}, 2).Assign({{0, 2, 3, 1, 2, 0, 1, 3}}, routes);
  EXPECT_EQ(routes, (Lists{{0, 5, 3, 6}, {1, 4, 2, 7}}));
}

TEST(RouteBalancer, GivesEachRouteToOneOwnerThatHoldsItsExpert) {
  constexpr int kExperts = 20;
  Random random(1);
  const auto draw = [&](int low, int high) { return static_cast<int>(random.Int(low, high)); };
  for (int trial = 0; trial < 300; ++trial) {
    const int border = draw(1, kExperts - 1);
    std::vector<ExpertRange> ranges = {{0, border}, {border, kExperts - border}};
    for (int extra = draw(0, 3); extra > 0; --extra) {
      const int first = draw(0, kExperts - 1);
      ranges.push_back({first, draw(1, kExperts - first)});
    }
    std::vector<double> rates(ranges.size());
    for (double& rate : rates) rate = random.Uniform(0.1F, 10);
    const int top_k = draw(1, 8);
    std::vector<int32_t> experts(size_t{1} * top_k * draw(1, 40));
    for (int32_t& expert : experts) expert = draw(0, kExperts - 1);

    Lists routes;
    RouteBalancer(ranges, rates, top_k).Assign(experts, routes);
    std::vector<int> takers(experts.size());
    for (size_t owner = 0; owner < ranges.size(); ++owner) {
      for (const int32_t route : routes[owner]) {
        ASSERT_TRUE(ranges[owner].Has(experts[route]));
        ++takers[route];
      }
    }
    ASSERT_THAT(takers, testing::Each(1));
  }
}

}  // namespace
}  // namespace assay
