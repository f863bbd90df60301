// Takes one option of each item, for the least loss within a number of bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace assay {

struct Offer {
  int64_t bytes = 0;
  double loss = 0;
};

// Each item has from 1 to 255 offers.
using Offers = std::vector<std::vector<Offer>>;

Offer TotalOf(const Offers& items, std::span<const int> chosen);

// The index of each item's offer. Where nothing fits, those are the smallest.
std::vector<int> SolveKnapsack(const Offers& items, int64_t budget);

// Good totals from the smallest size to the least loss, closer together at the small end.
std::vector<Offer> TradeOffCurve(const Offers& items, int points);

}  // namespace assay
