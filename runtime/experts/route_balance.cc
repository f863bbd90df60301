#include "runtime/experts/route_balance.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace assay {
namespace {

// Rounds the running total, so that the quotas add up to the routes.
std::vector<int> Quotas(std::span<const int> quarters, int tokens) {
  std::vector<int> quotas;
  int total = 0;
  int given = 0;
  for (const int share : quarters) {
    total += share * tokens;
    quotas.push_back((total + 2) / 4 - given);
    given += quotas.back();
  }
  return quotas;
}

}  // namespace

std::vector<int> QuarterSlots(int top_k, std::span<const double> rates) {
  std::vector<int> quarters(rates.size());
  const auto finish = [&](size_t owner) { return (quarters[owner] + 1) / rates[owner]; };
  for (int quarter = 0; quarter < 4 * top_k; ++quarter) {
    size_t best = 0;
    for (size_t owner = 1; owner < rates.size(); ++owner) {
      if (finish(owner) < finish(best)) best = owner;
    }
    ++quarters[best];
  }
  return quarters;
}

RouteBalancer::RouteBalancer(std::span<const ExpertRange> ranges, std::vector<double> rates,
                             int top_k)
    : rates_(std::move(rates)),
      top_k_(top_k),
      quarters_(QuarterSlots(top_k, rates_)),
      holders_(std::ranges::max(ranges, {}, &ExpertRange::end).end()) {
  for (int owner = 0; const ExpertRange& range : ranges) {
    for (int expert = range.first; expert < range.end(); ++expert) {
      holders_[expert].push_back(owner);
    }
    ++owner;
  }
}

void RouteBalancer::Assign(std::span<const int32_t> experts,
                           std::vector<std::vector<int32_t>>& routes) const {
  routes.resize(rates_.size());
  for (std::vector<int32_t>& list : routes) list.clear();
  std::vector<int32_t> order(experts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int32_t route) {
    return std::tuple(holders_[experts[route]].size(), experts[route], route);
  });

  const std::vector<int> quotas = Quotas(quarters_, static_cast<int>(experts.size()) / top_k_);
  const auto has_room = [&](int owner) { return std::ssize(routes[owner]) < quotas[owner]; };
  const auto finish = [&](int owner) {
    return static_cast<double>(routes[owner].size() + 1) / rates_[owner];
  };
  for (const int32_t route : order) {
    const std::vector<int>& holders = holders_[experts[route]];
    const auto open = std::ranges::find_if(holders, has_room);
    routes[open != holders.end() ? *open : std::ranges::min(holders, {}, finish)].push_back(route);
  }
}

}  // namespace assay
