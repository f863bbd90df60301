// Shares a batch's routes among the owners of experts, so that all finish together.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace assay {

struct ExpertRange {
  int first = 0;
  int count = 0;

  int end() const { return first + count; }
  bool Has(int expert) const { return expert >= first && expert < end(); }
  bool operator==(const ExpertRange&) const = default;
};

// Each owner's share of a token's routes, in quarters of one. The slowest finishes as early as it
// can, and ties go to the earlier owner. Rates are above zero.
std::vector<int> QuarterSlots(int top_k, std::span<const double> rates);

class RouteBalancer {
 public:
  // Together the ranges cover all experts.
  RouteBalancer(std::span<const ExpertRange> ranges, std::vector<double> rates, int top_k);

  // Lists each owner's routes, given each route's expert. Routes that only one owner can take count
  // towards its share first. An expert's routes stay together, so that its weights are read once.
  void Assign(std::span<const int32_t> experts, std::vector<std::vector<int32_t>>& routes) const;

 private:
  std::vector<double> rates_;
  int top_k_;
  std::vector<int> quarters_;
  std::vector<std::vector<int>> holders_;  // Of each expert.
};

}  // namespace assay
