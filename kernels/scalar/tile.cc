#include "kernels/scalar/tile.h"

#include "kernels/scalar/rows.h"

namespace assay::scalar {

void PartialSum::Add(const PartialSum& next, int size) {
  const Merger merge(scale, next.scale);
  for (int i = 0; i < size; ++i) sums[i] = merge(sums[i], next.sums[i]);
}

void RoundRow(std::span<const float> values, bool two_limbs, const Fault& fault, CachedRow out) {
  const Rounder rounder = RounderFor(values, fault);
  *out.step = rounder.step();
  for (size_t i = 0; i < values.size(); ++i) {
    const Limbs limbs =
        two_limbs ? rounder.ToLimbs(values[i]) : Limbs{rounder.ToByte(values[i]), 0};
    out.limbs[i / 4].high[i % 4] = limbs.high;
    out.limbs[i / 4].low[i % 4] = limbs.low;
  }
}

int32_t LimbDot(CachedRow a, CachedRow b, int size) {
  int32_t dot = 0;
  for (int word = 0; word < DivideUp(size, 4); ++word) {
    const LimbWords& x = a.limbs[word];
    const LimbWords& y = b.limbs[word];
    for (int i = 0; i < 4; ++i) {
      dot += JoinLimbs(x.high[i] * y.high[i], x.high[i] * y.low[i] + x.low[i] * y.high[i]);
    }
  }
  return dot;
}

PartialSum SumTile(CachedRow query, float scale, std::span<const CachedRow> keys,
                   std::span<const CachedRow> values, int size) {
  const float query_scale = QueryScale(*query.step, scale);
  std::array<float, kTileKeys> scores{};
  float top = -kInfinity;
  for (size_t j = 0; j < keys.size(); ++j) {
    scores[j] = Score(LimbDot(query, keys[j], size), *keys[j].step);
    top = Larger(scores[j], top);
  }

  const float exponent = TileExponent(top, query_scale);
  std::array<float, kTileKeys> weights{};
  float peak = kMinWeightPeak;
  uint32_t mass = 0;
  for (size_t j = 0; j < keys.size(); ++j) {
    const float probability = Probability(scores[j], query_scale, exponent);
    mass += Mass(probability);
    weights[j] = probability * *values[j].step;
    peak = Larger(weights[j], peak);
  }

  int32_t sums[kMaxHeadSize / 4][4] = {};
  for (size_t j = 0; j < keys.size(); ++j) {
    const int32_t weight = RoundProduct(weights[j], WeightGain(peak));
    const int32_t high = weight >> 8 & 0x7f;
    const int32_t low = weight & 0xff;
    for (int word = 0; word < DivideUp(size, 4); ++word) {
      const LimbWords& value = values[j].limbs[word];
      for (int i = 0; i < 4; ++i) {
        sums[word][i] += JoinLimbs(high * value.high[i], high * value.low[i] + low * value.high[i]);
      }
    }
  }
  PartialSum tile = {TileScale(exponent, mass, peak)};
  for (int i = 0; i < size; ++i) {
    const int32_t sum = sums[i / 4][i % 4];
    tile.sums[i] = static_cast<float>(sum);
  }
  return tile;
}

}  // namespace assay::scalar
