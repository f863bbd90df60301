#include "runtime/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/float_mode.h"
#include "base/split_mix.h"
#include "base/status.h"
#include "kernels/math/narrow.h"
#include "kernels/math/wide.h"

namespace assay {
namespace {

constexpr float kTopWeight = 0x1p30F;
constexpr float kLowestExponent = -32;  // Its weight is zero.
constexpr size_t kBlock = 128;
constexpr int kBandsPerOctave = 32;
constexpr int kBands = 32 * kBandsPerOctave + 1;

// Without fma, which baseline x86-64 would call for each token, and which some languages lack.
struct UnfusedQuintic {
  static float At(float f) {
    const float top = (0.00132647273F * f + 0.00967151299F) * f + 0.0555073358F;
    return ((top * f + 0.240222424F) * f + 0.693147004F) * f + 1.0F;
  }
};

float Largest(std::span<const float> values) {
  constexpr size_t kLanes = 16;  // One chain of maxima would not vectorize.
  std::array<float, kLanes> lanes{};
  lanes.fill(values.front());
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = Larger(values[i + lane], lanes[lane]);
  }
  for (; i < values.size(); ++i) lanes[0] = Larger(values[i], lanes[0]);
  return *std::ranges::max_element(lanes);
}

// In rising order, some tokens among which are the `count` likeliest. That many blocks have a value
// at or above the cut, so no token below it can be one of them.
std::vector<int32_t> Shortlist(std::span<const float> logits, size_t count) {
  std::vector<float> peaks(logits.size() / kBlock);
  for (size_t i = 0; i < peaks.size(); ++i) peaks[i] = Largest(logits.subspan(i * kBlock, kBlock));
  std::vector<float> ranked = peaks;
  std::ranges::nth_element(ranked, ranked.begin() + static_cast<int64_t>(count) - 1,
                           std::greater());
  const float cut = ranked[count - 1];
  std::vector<int32_t> tokens;
  for (size_t block = 0; block <= peaks.size(); ++block) {
    if (block < peaks.size() && peaks[block] < cut) continue;
    for (size_t i = block * kBlock; i < std::min((block + 1) * kBlock, logits.size()); ++i) {
      if (logits[i] >= cut) tokens.push_back(static_cast<int32_t>(i));
    }
  }
  return tokens;
}

}  // namespace

absl::Status Sampling::Check() const {
  if (!is_greedy() && !(temperature >= 1e-3 && temperature <= 1e3)) {
    return InvalidInput("the temperature is %g, not 0 or from 0.001 to 1000", temperature);
  }
  if (top_k < 0) return InvalidInput("top_k is %d, not 0 or more", top_k);
  if (!(top_p > 0 && top_p <= 1))
    return InvalidInput("top_p is %g, not above 0 and up to 1", top_p);
  if (!(min_p >= 0 && min_p <= 1)) return InvalidInput("min_p is %g, not from 0 to 1", min_p);
  if (seed < 0) return InvalidInput("the seed is %d, not 0 or more", seed);
  return absl::OkStatus();
}

void Sampler::Weigh(std::span<const float> logits) {
  weights_.resize(logits.size());
  bands_.resize(logits.size());
  const float largest = Largest(logits);
  const float scale = kLog2E / static_cast<float>(settings_.temperature);
  for (size_t i = 0; i < logits.size(); ++i) {
    // As integers, negative floats rise as they fall. A float comparison would not vectorize.
    const float exponent =
        FromBits(std::min(ToBits((logits[i] - largest) * scale), ToBits(kLowestExponent)));
    weights_[i] = static_cast<int32_t>(Exp2From<UnfusedQuintic>(exponent) * kTopWeight);
    bands_[i] = static_cast<uint16_t>(static_cast<int32_t>(exponent * -kBandsPerOctave));
  }
}

// Counts and weights by band show where a cut falls, so only that band is ever sorted.
uint64_t Sampler::LastKeptRank(std::span<const float> logits) const {
  if (settings_.top_k == 0 && settings_.top_p == 1) return 0;
  struct Sum {
    uint64_t count = 0;
    uint64_t weight = 0;
  };
  std::array<Sum, kBands> sums{};
  uint64_t total = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (weights_[i] == 0) continue;
    ++sums[bands_[i]].count;
    sums[bands_[i]].weight += weights_[i];
    total += weights_[i];
  }
  // The fewest tokens whose `measure` reaches `goal`, or all.
  const auto shortest_head = [&](uint64_t Sum::*measure, uint64_t goal) {
    Sum head;
    int band = 0;
    for (; band < kBands && head.*measure + sums[band].*measure < goal; ++band) {
      head = {head.count + sums[band].count, head.weight + sums[band].weight};
    }
    std::vector<uint64_t> ranks;
    for (auto at = bands_.begin(); (at = std::find(at, bands_.end(), band)) != bands_.end(); ++at) {
      const int token = static_cast<int>(at - bands_.begin());
      ranks.push_back(Rank(logits[token], token));
    }
    std::ranges::sort(ranks, std::greater());
    for (const uint64_t rank : ranks) {
      head = {head.count + 1, head.weight + weights_[IndexOfRank(rank)]};
      if (head.*measure >= goal) return Head{rank, head.weight};
    }
    return Head{0, head.weight};
  };
  const Head top =
      settings_.top_k == 0 ? Head{0, total} : shortest_head(&Sum::count, settings_.top_k);
  if (settings_.top_p == 1) return top.last_rank;
  const double goal = std::ceil(settings_.top_p * static_cast<double>(top.weight));
  return shortest_head(&Sum::weight, static_cast<uint64_t>(goal)).last_rank;
}

// A race of exponential times, one for each token. Unlike one draw along the summed weights, it
// mostly has the same winner for similar logits, so a draft model can foresee it.
template <typename TokenAt>
int32_t Sampler::Race(std::span<const float> logits, TokenAt token_at, size_t position) {
  Weigh(logits);
  const uint64_t last_rank = LastKeptRank(logits);
  const float last_logit = last_rank == 0 ? -kInfinity : logits[IndexOfRank(last_rank)];
  const auto least = static_cast<int32_t>(std::ceil(settings_.min_p * kTopWeight));
  const uint64_t stream = SplitMix::At(settings_.seed, position);
  int32_t winner = 0;
  double best = 100;  // Above any time.
  for (int i = 0; i < std::ssize(logits); ++i) {
    if (logits[i] < last_logit || weights_[i] < least) continue;
    const auto odd = static_cast<int64_t>(SplitMix::At(stream, token_at(i)) >> 11 | 1);
    const double uniform = static_cast<double>(odd) * 0x1p-53;
    // -log(u) is at least 1 - u, so nearly all lose without a logarithm, and all of weight zero.
    if (1 - uniform > 2 * best * weights_[i] || Rank(logits[i], i) < last_rank) continue;
    if (const double time = -wide::Log(uniform) / weights_[i]; time < best) {
      best = time;
      winner = token_at(i);
    }
  }
  return winner;
}

int32_t Sampler::Choose(std::span<const float> logits, size_t position) {
  const ScopedDefaultFloatMode float_mode;
  if (settings_.top_k == 0 || logits.size() / kBlock < static_cast<size_t>(settings_.top_k)) {
    return Race(logits, std::identity(), position);
  }
  const std::vector<int32_t> tokens = Shortlist(logits, settings_.top_k);
  std::vector<float> listed(tokens.size());
  std::ranges::transform(tokens, listed.begin(), [&](int32_t token) { return logits[token]; });
  return Race(
      listed, [&](int i) { return tokens[i]; }, position);
}

}  // namespace assay
