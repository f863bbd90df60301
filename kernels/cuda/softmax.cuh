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

struct TileQuery {
  float scale;
  KeyRange keys;  // Relative to the tile.
};

// For an operation with no order, in four chains that hide each other's latency.
template <int kCount, typename Value, typename Op>
ASSAY_DEVICE auto Fold(Value value, Op op) {
  decltype(value(0)) chains[4] = {value(0), value(1), value(2), value(3)};
#pragma unroll
  for (int i = 4; i < kCount; ++i) chains[i % 4] = op(chains[i % 4], value(i));
  return op(op(chains[0], chains[1]), op(chains[2], chains[3]));
}

// Called by a whole warp. Neighbouring lanes that together have all of a tile's keys share their
// queries, which see all of those keys unless `masked`. `first_key(run)` is where a run lies in the
// tile, and `key_steps(run)` and `value_steps(run)` give its steps as a float4.
template <int kQueries, int kKeys, typename FirstKey, typename KeySteps, typename ValueSteps>
ASSAY_DEVICE void Weigh(const int (&dots)[kQueries][kKeys], const TileQuery (&queries)[kQueries],
                        bool masked, FirstKey first_key, KeySteps key_steps, ValueSteps value_steps,
                        TileWeights<kKeys / 4> (&weights)[kQueries]) {
  constexpr int kLanes = kTileKeys / kKeys;
  float x[kQueries][kKeys];
  // The queries take turns, so that they share each load of steps and hide each other's latency.
  const auto for_each_key = [](auto visit) {
#pragma unroll
    for (int i = 0; i < kKeys * kQueries; ++i) visit(i % kQueries, i / kQueries);
  };

  for_each_key(
      [&](int q, int k) { x[q][k] = Score(dots[q][k], Component(key_steps(k / 4), k % 4)); });
  if (masked) {
    for_each_key([&](int q, int k) {
      x[q][k] = queries[q].keys.Has(first_key(k / 4) + k % 4) ? x[q][k] : -kInfinity;
    });
  }
  float exponent[kQueries], peak[kQueries];
#pragma unroll
  for (int q = 0; q < kQueries; ++q) {
    const float top =
        Fold<kKeys>([&](int k) { return x[q][k]; }, [](float a, float b) { return Larger(a, b); });
    exponent[q] = TileExponent(ReduceMax<kLanes>(top), queries[q].scale);
  }

  uint32_t mass[kQueries][2] = {};
  for_each_key([&](int q, int k) {
    const float probability = Probability(x[q][k], queries[q].scale, exponent[q]);
    mass[q][k / 2 % 2] += Mass(probability);
    x[q][k] = probability * Component(value_steps(k / 4), k % 4);
  });
#pragma unroll
  for (int q = 0; q < kQueries; ++q) {
    // Positive floats order like their bits.
    const uint32_t top = Fold<kKeys>([&](int k) { return ToBits(x[q][k]); },
                                     [](uint32_t a, uint32_t b) { return max(a, b); });
    peak[q] = FromBits(max(ReduceMax<kLanes>(top), ToBits(kMinWeightPeak)));
    weights[q].scale = TileScale(exponent[q], ReduceSum<kLanes>(mass[q][0] + mass[q][1]), peak[q]);
  }

#pragma unroll
  for (int q = 0; q < kQueries; ++q) {
    const float gain = WeightGain(peak[q]);
    const auto pair = [&](int k) {
      return __byte_perm(BiasedProduct(x[q][k], gain), BiasedProduct(x[q][k + 1], gain), 0x5410);
    };
#pragma unroll
    for (int run = 0; run < kKeys / 4; ++run) {
      const uint32_t first = pair(4 * run), second = pair(4 * run + 2);
      weights[q].high[run] = HighBytes(first, second);
      weights[q].low[run] = LowBytes(first, second);
    }
  }
}

}  // namespace assay::cuda
