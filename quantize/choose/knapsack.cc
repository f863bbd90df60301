#include "quantize/choose/knapsack.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace assay {
namespace {

// From one corner of an item's lower convex hull to the next.
struct Step {
  double gain;  // For each byte.
  int item, from, to;
};

std::vector<int> Smallest(const Offers& items) {
  std::vector<int> chosen;
  for (const std::vector<Offer>& offers : items) {
    const auto size = [](const Offer& offer) { return std::pair(offer.bytes, offer.loss); };
    chosen.push_back(static_cast<int>(std::ranges::min_element(offers, {}, size) - offers.begin()));
  }
  return chosen;
}

// The best first.
std::vector<Step> HullSteps(const Offers& items) {
  std::vector<Step> steps;
  const std::vector<int> smallest = Smallest(items);
  for (int item = 0; item < std::ssize(items); ++item) {
    for (int from = smallest[item];; from = steps.back().to) {
      Step best = {0, item, from, from};
      for (int to = 0; to < std::ssize(items[item]); ++to) {
        const Offer &here = items[item][from], &there = items[item][to];
        if (there.bytes <= here.bytes) continue;
        const double gain =
            (here.loss - there.loss) / static_cast<double>(there.bytes - here.bytes);
        if (gain > best.gain) best = {gain, item, from, to};
      }
      if (best.to == from) break;
      steps.push_back(best);
    }
  }
  std::ranges::stable_sort(steps, std::greater(), &Step::gain);
  return steps;
}

struct Climb {
  std::vector<int> chosen;
  double price = 0;  // The gain of the first step that did not fit.
};

Climb TakeSteps(const Offers& items, std::span<const Step> steps, int64_t budget) {
  Climb climb = {Smallest(items)};
  int64_t left = budget - TotalOf(items, climb.chosen).bytes;
  for (const Step& step : steps) {
    const int64_t bytes = items[step.item][step.to].bytes - items[step.item][step.from].bytes;
    if (climb.chosen[step.item] != step.from || bytes > left) {
      climb.price = std::max(climb.price, step.gain);
      continue;
    }
    climb.chosen[step.item] = step.to;
    left -= bytes;
  }
  return climb;
}

// Dynamic programming over the bytes beyond the smallest choice. Of the partial choices whose
// sizes share a bucket, it keeps the best, with bytes at their `price`.
std::vector<int> SearchBuckets(const Offers& items, int64_t slack, double price) {
  struct Link {
    uint16_t state;
    uint8_t offer;
  };
  constexpr double kNone = std::numeric_limits<double>::infinity();
  const int64_t buckets = std::clamp<int64_t>((1 << 23) / std::ssize(items), 1 << 10, 1 << 16);
  const int64_t width = slack / buckets + 1;
  const auto priced = [&](const Offer& o) { return o.loss + price * static_cast<double>(o.bytes); };
  const std::vector<int> smallest = Smallest(items);
  std::vector<Offer> states = {{}};  // Sizes rise, and losses fall.
  std::vector<std::vector<Link>> links(items.size());
  for (size_t item = 0; item < items.size(); ++item) {
    std::vector<std::pair<Offer, Link>> best(buckets, {{0, kNone}, {}});
    for (size_t index = 0; index < items[item].size(); ++index) {
      const Offer& offer = items[item][index];
      const int64_t extra = offer.bytes - items[item][smallest[item]].bytes;
      for (size_t state = 0; state < states.size() && states[state].bytes + extra <= slack;
           ++state) {
        const Offer sum = {states[state].bytes + extra, states[state].loss + offer.loss};
        auto& kept = best[sum.bytes / width];
        if (priced(sum) < priced(kept.first))
          kept = {sum, {static_cast<uint16_t>(state), static_cast<uint8_t>(index)}};
      }
    }
    states.clear();
    for (const auto& [sum, link] : best) {
      if (sum.loss >= (states.empty() ? kNone : states.back().loss)) continue;
      states.push_back(sum);
      links[item].push_back(link);
    }
  }
  std::vector<int> chosen(items.size());
  for (size_t item = items.size(), state = states.size() - 1; item-- > 0;) {
    chosen[item] = links[item][state].offer;
    state = links[item][state].state;
  }
  return chosen;
}

}  // namespace

Offer TotalOf(const Offers& items, std::span<const int> chosen) {
  Offer total;
  for (size_t item = 0; item < items.size(); ++item) {
    total.bytes += items[item][chosen[item]].bytes;
    total.loss += items[item][chosen[item]].loss;
  }
  return total;
}

std::vector<int> SolveKnapsack(const Offers& items, int64_t budget) {
  const int64_t slack = budget - TotalOf(items, Smallest(items)).bytes;
  const Climb climb = TakeSteps(items, HullSteps(items), budget);
  if (slack <= 0 || climb.price == 0) return climb.chosen;
  // Climbing goes wrong where one step is a large part of the budget, as an embedding's can be.
  const std::vector<int> searched = SearchBuckets(items, slack, climb.price);
  return TotalOf(items, searched).loss < TotalOf(items, climb.chosen).loss ? searched
                                                                           : climb.chosen;
}

std::vector<Offer> TradeOffCurve(const Offers& items, int points) {
  const std::vector<Step> steps = HullSteps(items);
  const auto total = [&](int64_t budget) {
    return TotalOf(items, TakeSteps(items, steps, budget).chosen);
  };
  const int64_t least = total(0).bytes;
  const auto range = static_cast<double>(total(INT64_MAX).bytes - least);
  std::vector<Offer> curve;
  for (int point = 0; point < points; ++point) {
    const double share = static_cast<double>(point) / (points - 1);
    const Offer offer = total(least + static_cast<int64_t>(range * share * share));
    const bool gains =
        curve.empty() || (offer.bytes >= curve.back().bytes && offer.loss <= curve.back().loss);
    curve.push_back(gains ? offer : curve.back());
  }
  return curve;
}

}  // namespace assay
