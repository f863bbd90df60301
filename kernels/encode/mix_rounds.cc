#include "kernels/encode/mix_rounds.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/blocks/rocm_blocks.h"

namespace assay {
namespace {

// Scales follow the values and hold them back, so a plain step falls short.
constexpr double kOverstep = 1.8;

// lucebox's prefill rounds a codebook to 127 steps a side, and closer values could merge there.
constexpr float kLeastGap = 1.0F / 64;

// Over the weights that took one value, weighted by importance.
struct Moments {
  double squares = 0;   // Of their scales.
  double products = 0;  // Of scale and weight.
};

using AllMoments = Moments[2][8];

// Adds in the order of the weights.
template <typename Block>
void AddMoments(const MixSample& sample, std::span<const Block> blocks, AllMoments& moments) {
  const float* weight = sample.weights.data();
  const float* importance = sample.importances;
  for (const Block& block : blocks) {
    for (int half = 0; half < 2; ++half) {
      const double scale = ByteScale(block.scales[half] & 0x7f);
      Moments* book = moments[block.scales[half] >> 7];
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) {
        const double weighed = scale * *importance++;
        Moments& sums = book[block.Level(16 * half + i)];
        sums = {sums.squares + weighed * scale, sums.products + weighed * *weight++};
      }
    }
  }
}

void Tidy(MixValues& mix, int count) {
  float largest = 0;
  for (float* book : mix.values) {
    for (int k = 1; k < count; ++k) book[k] = std::max(book[k], book[k - 1] + 2 * kLeastGap);
    largest = std::max({largest, -book[0], book[count - 1]});
  }
  // Scales repeat in every octave, so this changes no error.
  const float factor = largest > 1.42F ? 0.5F : largest < 0.7F ? 2 : 1;
  for (float* book : mix.values) {
    for (int k = 0; k < count; ++k) book[k] *= factor;
  }
}

template <typename Block>
MixTrial Refine(const MixSample& sample, const MixValues& start, int rounds) {
  constexpr int kCount = 1 << Block::kForm.level_bits;
  const int64_t count = std::ssize(sample.weights);
  std::vector<Block> blocks(count / 32);
  EncodeJob job = {.target = Block::kType,
                   .search = sample.search,
                   .count = count,
                   .weights = std::as_bytes(sample.weights).data(),
                   .out = reinterpret_cast<std::byte*>(blocks.data()),
                   .importances = sample.importances,
                   .columns = count};
  MixTrial trial = {start};
  for (int round = 0; round < rounds; ++round) {
    job.search.mix = trial.values;
    if (!sample.encode(job)) break;
    AllMoments moments;
    AddMoments<Block>(sample, blocks, moments);
    const double step = round + 1 < rounds ? kOverstep : 1;
    trial.error = 0;
    for (int book = 0; book < 2; ++book) {
      for (int k = 0; k < kCount; ++k) {
        const auto [squares, products] = moments[book][k];
        if (squares == 0) continue;
        float& value = trial.values.values[book][k];
        trial.error -= products * products / squares;
        const double move = std::clamp((products / squares - value) * step, -0.25, 0.25);
        value = static_cast<float>(value + move);
      }
    }
    Tidy(trial.values, kCount);
  }
  return trial;
}

}  // namespace

MixTrial RefineMix(const MixSample& sample, const MixValues& start, int rounds) {
  return sample.target == TensorType::kQ3_1_MIX ? Refine<BlockQ3_1_MIX>(sample, start, rounds)
                                                : Refine<BlockQ2_1_MIX>(sample, start, rounds);
}

}  // namespace assay
