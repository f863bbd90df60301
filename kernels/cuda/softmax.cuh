// The middle of attention: from a tile's integer dots to its integer weights.
#pragma once

#include "kernels/arithmetic/attention.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// A lane's share of one query's weights: runs of four consecutive keys, a word per limb.
template <int kRuns>
struct TileWeights {
  uint32_t high[kRuns], low[kRuns];
  SoftmaxScale scale;
};

// `keys` is relative to the tile, and matters only if `masked`.
struct TileQuery {
  float scale;
  KeyRange keys;
  bool masked;
};

// Called by a whole warp. Neighbouring lanes that together have all of a tile's keys share a query.
// `first_key(run)` is where a run lies in the tile; `steps(run)` gives its four steps as a float4.
template <int kRuns, typename FirstKey, typename KeySteps, typename ValueSteps>
ASSAY_DEVICE TileWeights<kRuns> Weigh(const int (&dots)[4 * kRuns], const TileQuery& query,
                                      FirstKey first_key, KeySteps key_steps,
                                      ValueSteps value_steps) {
  constexpr int kKeys = 4 * kRuns;
  constexpr int kLanes = kTileKeys / kKeys;
  const auto pick = [](float4 four, int i) {
    return i % 4 == 0 ? four.x : i % 4 == 1 ? four.y : i % 4 == 2 ? four.z : four.w;
  };

  float x[kKeys];
#pragma unroll
  for (int i = 0; i < kKeys; ++i) x[i] = Score(dots[i], pick(key_steps(i / 4), i));
  if (query.masked) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      x[i] = query.keys.Has(first_key(i / 4) + i % 4) ? x[i] : -kInfinity;
    }
  }
  float top = x[0];
#pragma unroll
  for (const float score : x) top = Larger(score, top);
  const float exponent = TileExponent(ReduceMax<kLanes>(top), query.scale);

  uint32_t mass = 0;
  float peak = kMinWeightPeak;
#pragma unroll
  for (int i = 0; i < kKeys; ++i) {
    const float probability = Probability(x[i], query.scale, exponent);
    mass += Mass(probability);
    x[i] = probability * pick(value_steps(i / 4), i);
    peak = Larger(x[i], peak);
  }
  // Positive floats order like their bits.
  peak = FromBits(ReduceMax<kLanes>(ToBits(peak)));

  TileWeights<kRuns> weights;
  weights.scale = TileScale(exponent, ReduceSum<kLanes>(mass), peak);
  const float gain = WeightGain(peak);
  const auto pair = [&](int i) {
    return __byte_perm(BiasedProduct(x[i], gain), BiasedProduct(x[i + 1], gain), 0x5410);
  };
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const uint32_t first = pair(4 * run), second = pair(4 * run + 2);
    weights.high[run] = HighBytes(first, second);
    weights.low[run] = LowBytes(first, second);
  }
  return weights;
}

}  // namespace assay::cuda
