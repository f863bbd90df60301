#include "kernels/encode/mix_fit.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "base/float_mode.h"
#include "base/split_mix.h"
#include "kernels/decode.h"
#include "kernels/encode/limits.h"
#include "kernels/encode/mix_rounds.h"

namespace assay {
namespace {

// The rounds only find the nearest optimum, so they start from the best that many random starts
// reached on Gaussian and on Student-t weights and, for eight values, on each rounded to MXFP4.
// clang-format off
constexpr MixValues kStartsOfEight[] = {
    {{{-0.962F, -0.608F, -0.363F, -0.161F, 0.027F, 0.234F, 0.477F, 0.823F},
      {-0.861F, -0.519F, -0.281F, -0.075F, 0.121F, 0.329F, 0.575F, 0.937F}}},
    {{{-0.647F, -0.363F, -0.171F, -0.015F, 0.136F, 0.323F, 0.601F, 1.085F},
      {-1.125F, -0.635F, -0.336F, -0.133F, 0.025F, 0.192F, 0.408F, 0.722F}}},
    {{{-1.161F, -0.665F, -0.360F, -0.168F, 0.000F, 0.168F, 0.359F, 0.665F},
      {-0.821F, -0.464F, -0.197F, 0.000F, 0.196F, 0.462F, 0.761F, 1.074F}}},
    {{{-1.160F, -0.640F, -0.346F, -0.149F, 0.000F, 0.149F, 0.348F, 0.680F},
      {-0.621F, -0.342F, -0.153F, 0.000F, 0.153F, 0.340F, 0.592F, 1.118F}}}};
constexpr MixValues kStartsOfFour[] = {
    {{{-1.080F, -0.365F, 0.136F, 0.719F}, {-0.719F, -0.136F, 0.365F, 1.080F}}},
    {{{-0.542F, -0.020F, 0.403F, 1.236F}, {-1.063F, -0.295F, 0.102F, 0.636F}}}};
// clang-format on

struct Schedule {
  int64_t blocks;    // In the sample.
  int start_rounds;  // For each start, on a quarter of the sample.
  int rounds;        // For the best of them.
};

constexpr Schedule kSchedules[] = {{2048, 2, 3}, {4096, 4, 8}, {16384, 8, 24}};  // By effort.

// As the bits of a float, which keep the order of magnitudes and make NaN the largest. Of an F32
// only the upper half counts: that is enough for a unit, and any CPU has a vector maximum for it.
uint32_t PeakBits(TensorType type, std::span<const std::byte> blocks) {
  int16_t peaks[32] = {};
  for (size_t at = 0; at < blocks.size(); at += sizeof(peaks)) {
    int16_t halves[32];
    std::memcpy(halves, &blocks[at], sizeof(halves));
    for (int i = 0; i < 32; ++i) {
      peaks[i] = std::max(peaks[i], static_cast<int16_t>(halves[i] & 0x7fff));
    }
  }
  const int step = type == TensorType::kF32 ? 2 : 1;
  int16_t peak = 0;
  for (int i = step - 1; i < 32; i += step) peak = std::max(peak, peaks[i]);
  return ToBits(type == TensorType::kF16 ? HalfToFloat(peak) : BrainToFloat(peak));
}

// The largest weight comes to between 32 and 64 units, which leaves its scale room to choose. The
// least unit keeps the levels clear of bfloat16's subnormals.
float UnitFor(uint32_t peak_bits) {
  const uint32_t limit = ToBits(LimitsOf<BlockQ2_1_MIX>().largest_weight);
  return FromBits(std::clamp(peak_bits, ToBits(0x1p-105F), limit) & 0x7f800000) / 32;
}

// A half-block of the sample stands for hundreds. A rare, huge one would bend the codebooks to
// itself as if it were common, so none counts for more than one of the largest hundredth.
void TameOutliers(std::span<const float> weights, std::span<float> importances) {
  std::vector<float> energies(weights.size() / 16);
  for (size_t i = 0; i < weights.size(); ++i) {
    energies[i / 16] += importances[i] * weights[i] * weights[i];
  }
  if (std::ranges::any_of(energies, [](float energy) { return !std::isfinite(energy); })) return;
  std::vector<float> ranked = energies;
  const auto cap = ranked.begin() + std::ssize(ranked) / 100;
  std::nth_element(ranked.begin(), cap, ranked.end(), std::greater());
  for (size_t half = 0; *cap > 0 && half < energies.size(); ++half) {
    if (energies[half] <= *cap) continue;
    for (float& importance : importances.subspan(16 * half, 16)) {
      importance = std::max(importance * (*cap / energies[half]), 0x1p-20F);
    }
  }
}

MixValues BestValues(const MixSample& sample, const Schedule& schedule) {
  std::span<const MixValues> starts = kStartsOfFour;
  if (sample.target == TensorType::kQ3_1_MIX) starts = kStartsOfEight;
  MixSample quarter = sample;
  quarter.weights = sample.weights.first(RoundUp(sample.weights.size() / 4, 32));
  MixTrial best = {starts.front(), HUGE_VAL};
  for (const MixValues& start : starts) {
    const MixTrial trial = RefineMix(quarter, start, schedule.start_rounds);
    if (trial.error < best.error) best = trial;
  }
  return RefineMix(sample, best.values, schedule.rounds).values;
}

}  // namespace

MixFitter::MixFitter(TensorType target, Effort effort, int64_t columns, int64_t rows)
    : target_(target), effort_(effort), columns_(columns) {
  const int64_t blocks = columns / 32 * rows;
  const int64_t count = std::min(blocks, kSchedules[static_cast<int>(effort)].blocks);
  // One from each stretch, at random, since even steps could keep to a few columns.
  SplitMix random(1);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = blocks * i / count;
    const int64_t length = blocks * (i + 1) / count - first;
    places_.push_back(32 * (first + static_cast<int64_t>(random.Next() % length)));
  }
  sample_.reserve(32 * count);
}

void MixFitter::Observe(TensorType type, std::span<const std::byte> rows) {
  peak_bits_ = std::max(peak_bits_, PeakBits(type, rows));
  const int64_t first = observed_;
  observed_ += std::ssize(rows) / RowBytes(type, 1);
  for (size_t i = sample_.size() / 32; i < places_.size() && places_[i] < observed_; ++i) {
    sample_.resize(sample_.size() + 32);
    Decode(type, &rows[RowBytes(type, places_[i] - first)], std::span(sample_).last(32));
  }
}

MixCodebooks MixFitter::Fit(std::span<const float> importances, const Device& device) const {
  const ScopedDefaultFloatMode float_mode;
  std::vector<float> by_column(columns_ + kLongestTile, 1);
  if (!importances.empty()) PrepareImportances(importances, by_column.data());
  const float unit = UnitFor(peak_bits_);
  const float per_unit = 1 / unit;
  std::vector<float> weights(sample_.size());
  std::vector<float> by_weight(sample_.size() + kLongestTile, 1);
  // Every fourth block first, so that the first quarter too spans the matrix.
  size_t next = 0;
  for (size_t phase = 0; phase < 4; ++phase) {
    for (size_t block = phase; block < places_.size(); block += 4, next += 32) {
      for (size_t i = 0; i < 32; ++i) weights[next + i] = sample_[32 * block + i] * per_unit;
      std::copy_n(&by_column[places_[block] % columns_], 32, &by_weight[next]);
    }
  }
  TameOutliers(weights, by_weight);

  const MixValues best = BestValues(
      {target_, SearchFor(target_, effort_, !importances.empty()),
       device.kind == Device::Kind::kScalar ? EncodeScalar : EncodeSimd, weights, by_weight.data()},
      kSchedules[static_cast<int>(effort_)]);
  MixCodebooks codebooks;
  for (int book = 0; book < 2; ++book) {
    for (int k = 0; k < 8; ++k)
      codebooks.levels[book][k] = FloatToBrain(best.values[book][k] * unit);
  }
  return codebooks;
}

MixValues MixValuesOf(const MixCodebooks& codebooks) {
  float largest = 0x1p-126F;
  for (const auto& book : codebooks.levels) {
    for (const uint16_t level : book) largest = std::max(largest, std::abs(BrainToFloat(level)));
  }
  MixValues mix = {.per_unit = 1 / FromBits(ToBits(largest) & 0x7f800000)};
  for (int book = 0; book < 2; ++book) {
    for (int k = 0; k < 8; ++k) {
      mix.values[book][k] = BrainToFloat(codebooks.levels[book][k]) * mix.per_unit;
    }
  }
  return mix;
}

}  // namespace assay
