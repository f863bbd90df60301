// The float steps of attention. Sums over a head or over a tile of keys are exact integers. Floats
// are added only where tiles merge into stretches and stretches into the total, each in rising
// order. Both are cut at absolute positions, so batching cannot move them.
#pragma once

#include <cstdint>

#include "kernels/arithmetic/norm.h"
#include "kernels/math/narrow.h"
#include "kernels/ops.h"

namespace assay {

constexpr int kTileKeys = 128;
constexpr int kStretchTiles = 8;

// Positions that a query sees, both ends included.
struct KeyRange {
  int first;
  int last;

  ASSAY_PORTABLE bool Has(int position) const { return position >= first && position <= last; }
};

ASSAY_PORTABLE KeyRange VisibleKeys(int position, int window) {
  return {window > 0 && position >= window ? position - window + 1 : 0, position};
}

// A channel's part in RoPE. One that does not turn is its own partner.
class RopeChannel {
 public:
  ASSAY_PORTABLE RopeChannel(const Rope& rope, int channel) : turns_(channel < rope.dimensions) {
    const int distance = rope.adjacent ? 1 : rope.dimensions / 2;
    second_ = rope.adjacent ? channel % 2 != 0 : channel >= distance;
    partner_ = !turns_ ? channel : second_ ? channel - distance : channel + distance;
    pair_ = !turns_ ? 0 : rope.adjacent ? channel / 2 : second_ ? partner_ : channel;
  }

  ASSAY_PORTABLE int partner() const { return partner_; }

  // The rope must turn some channels.
  ASSAY_PORTABLE Rotation RotationAt(const Rope& rope, int position) const {
    return rope.table[int64_t{position} * (rope.dimensions / 2) + pair_];
  }

  ASSAY_PORTABLE float Turn(float own, float partners, Rotation rotation) const {
    const float turned =
        fmaf(own, rotation.cos, partners * (second_ ? rotation.sin : -rotation.sin));
    return turns_ ? turned : own;
  }

 private:
  bool turns_;
  bool second_ = false;
  int partner_ = 0;
  int pair_ = 0;
};

// A channel of a query or key head after its norm, if any, and its rotation.
ASSAY_PORTABLE float RotatedChannel(const float* head, int channel, const Norm& norm,
                                    RowStatistics statistics, const Rope& rope, int position) {
  const RopeChannel part(rope, channel);
  float own = head[channel];
  float partners = head[part.partner()];
  if (norm.weight != nullptr) {
    own = statistics.Normalize(own, norm.weight[channel], 0);
    partners = statistics.Normalize(partners, norm.weight[part.partner()], 0);
  }
  return rope.dimensions == 0 ? own : part.Turn(own, partners, part.RotationAt(rope, position));
}

// The product of two-limb numbers, in units of 1/256 and without its low * low part.
ASSAY_PORTABLE int32_t JoinLimbs(int32_t high_high, int32_t cross) {
  return high_high * 256 + cross;
}

// Turns Score() into a logit in base 2.
ASSAY_PORTABLE float QueryScale(float query_step, float scale) {
  return query_step * (scale * (kLog2E / 256));
}

// A key that is not visible has the score -infinity, and so no influence.
ASSAY_PORTABLE float Score(int32_t dot, float key_step) {
  return static_cast<float>(dot) * key_step;
}

// Past this, a logit has too few fraction bits to mean anything.
constexpr float kMaxExponent = 0x1p20F;

ASSAY_PORTABLE float TileExponent(float top_score, float query_scale) {
  return Larger(ceilf(top_score * query_scale), -kMaxExponent);
}

ASSAY_PORTABLE float Probability(float score, float query_scale, float exponent) {
  return CoarseExp2(fmaf(score, query_scale, -exponent));
}

constexpr float kMassUnits = 0x1p21F;

ASSAY_PORTABLE uint32_t Mass(float probability) { return RoundProduct(probability, kMassUnits); }

// A key's weight is its probability times its value's step. Weights are rounded against their own
// peak, not the largest probability: a sink token has most of the probability and little value.
constexpr float kMinWeightPeak = 0x1p-100F;
constexpr float kWeightUnits = 32767;

ASSAY_PORTABLE float WeightGain(float peak) { return kWeightUnits / peak; }

// Goes with sums[] to make the fraction (2^exponent * step * sums[]) / (2^exponent * mass).
struct SoftmaxScale {
  float exponent = -kMaxExponent;
  float mass = 0;
  float step = 1;
};

// Too large a logit poisons the result, which the next operation reports.
ASSAY_PORTABLE SoftmaxScale TileScale(float exponent, uint32_t mass, float weight_peak) {
  const float total = static_cast<float>(static_cast<int32_t>(mass)) * (1 / kMassUnits);
  return {exponent, exponent <= kMaxExponent ? total : __builtin_nanf(""),
          weight_peak * (1 / kWeightUnits)};
}

// Adds the sums of a tile or stretch to those of a total, whose step is 1. Adding an empty one
// changes at most the sign of a zero, so a kernel may skip masked tiles or compute them.
class Merger {
 public:
  ASSAY_PORTABLE Merger(SoftmaxScale& total, const SoftmaxScale& next) {
    const float exponent = Larger(total.exponent, next.exponent);
    const float take = PowerOfTwo(next.exponent - exponent);
    keep_ = PowerOfTwo(total.exponent - exponent);
    step_ = next.step * take;
    total.exponent = exponent;
    total.mass = fmaf(next.mass, take, total.mass * keep_);
  }

  ASSAY_PORTABLE float operator()(float total, float next) const {
    return fmaf(next, step_, total * keep_);
  }

  ASSAY_PORTABLE float keep() const { return keep_; }
  ASSAY_PORTABLE float step() const { return step_; }

 private:
  float keep_ = 0;
  float step_ = 0;
};

// The added zero turns -0 into +0.
ASSAY_PORTABLE float AttentionOutput(float sum, const SoftmaxScale& total) {
  return fmaf(sum, 1 / total.mass, 0.0F);
}

}  // namespace assay
