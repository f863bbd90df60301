// Cached rows, and the float steps that make, choose and weigh them. Tiles are summed and merged as
// attention.h has it.
#pragma once

#include <cstdint>

#include "kernels/arithmetic/attention.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/latent_ops.h"

namespace assay {

// Four channels of a rounded row.
struct alignas(8) LimbWords {
  int8_t high[4];
  int8_t low[4];
};

// Rows are padded with zeros.
ASSAY_PORTABLE int PaddedRowSize(int size) { return RoundUp(size, 64); }

// A cache is all of its rows, and then their steps.
ASSAY_PORTABLE size_t RowCacheBytes(int capacity, int size) {
  return (2 * PaddedRowSize(size) + sizeof(float)) * capacity;
}

struct CachedRow {
  LimbWords* limbs;
  float* step;
};

ASSAY_PORTABLE CachedRow RowOf(const RowCache& cache, int index) {
  const int64_t slot = index < cache.capacity ? index : index % cache.capacity;
  const int64_t words = PaddedRowSize(cache.size) / 4;
  auto* limbs = reinterpret_cast<LimbWords*>(cache.data);
  return {limbs + slot * words, reinterpret_cast<float*>(limbs + cache.capacity * words) + slot};
}

// The token that ends a row sees it already.
ASSAY_PORTABLE int RowsSeenAt(int position, int ratio) { return (position + 1) / ratio; }

// What one row of a pooling writer is made of, oldest first.
class Candidates {
 public:
  // `start` is the position of the batch's first token.
  ASSAY_PORTABLE Candidates(const RowWriter& writer, int start, int row)
      : writer_(writer), start_(start), own_(row * writer.ratio) {}

  ASSAY_PORTABLE int first() const {
    return writer_.overlap && own_ > 0 ? own_ - writer_.ratio : own_;
  }
  ASSAY_PORTABLE int end() const { return own_ + writer_.ratio; }

  // These three give the row's channels of one position.
  ASSAY_PORTABLE const float* Values(int position) const {
    const float* rows = position >= start_ ? writer_.inputs : writer_.pending;
    const int64_t index =
        position >= start_ ? position - start_ : position % writer_.pending_capacity;
    return rows + index * writer_.stride() + Half(position);
  }
  ASSAY_PORTABLE const float* Gates(int position) const {
    return Values(position) + writer_.width();
  }
  ASSAY_PORTABLE const float* GateBias(int position) const {
    const int64_t index = position - (position < own_ ? own_ - writer_.ratio : own_);
    return writer_.gate_bias + index * writer_.width() + Half(position);
  }

 private:
  ASSAY_PORTABLE int Half(int position) const {
    return writer_.overlap && position >= own_ ? writer_.rows.size : 0;
  }

  const RowWriter& writer_;
  int start_;
  int own_;
};

// One channel's softmax over the candidates, given the largest of its biased gates.
struct Pool {
  float mass = 0;
  float sum = 0;

  // A gate that is not finite spoils the result.
  ASSAY_PORTABLE void Add(float gate, float top_gate, float value) {
    const float weight = fmaf(gate, 0.0F, Exp(gate - top_gate));
    mass += weight;
    sum = fmaf(weight, value, sum);
  }
  ASSAY_PORTABLE float result() const { return sum / mass; }
};

// Turns a pair of neighbours forwards, or back.
ASSAY_PORTABLE void TurnPair(Rotation rotation, bool back, float& first, float& second) {
  const float sin = back ? -rotation.sin : rotation.sin;
  const float turned = fmaf(first, rotation.cos, second * -sin);
  second = fmaf(second, rotation.cos, first * sin);
  first = turned;
}

// For the pair that starts at `channel` of a row of `size`. Null if it does not turn.
ASSAY_PORTABLE const Rotation* RotationOf(const Rope& rope, int position, int size, int channel) {
  const int turned = channel - (size - rope.dimensions);
  if (turned < 0 || channel >= size) return nullptr;
  return rope.table + int64_t{position} * (rope.dimensions / 2) + turned / 2;
}

// A small float format, used in groups under a power of two.
struct Minifloat {
  int group;
  int mantissa_bits;
  float least_normal;
  float largest;
  float least_peak;

  // `peak` is the group's largest magnitude.
  ASSAY_PORTABLE float RoundTrip(float x, float peak) const {
    constexpr uint32_t kExponent = 0x7f800000;
    const float scale =
        FromBits((ToBits(Larger(peak, least_peak) / largest) + 0x7fffff) & kExponent);
    const float magnitude = fabsf(x / scale);
    // The last place of this is that of the small format.
    const float bias = FromBits((ToBits(Larger(magnitude, least_normal)) & kExponent) +
                                ((23 - mantissa_bits) << 23));
    return copysignf((magnitude + bias - bias) * scale, x);
  }
};

ASSAY_PORTABLE constexpr Minifloat FormatOf(Simulation simulation) {
  return simulation == Simulation::kFp8 ? Minifloat{64, 3, 0x1p-6F, 448, 1e-4F}
                                        : Minifloat{32, 1, 1, 6, 6 * 0x1p-126F};
}

// The Hadamard transform pairs channels 1 apart, then 2, and so on, and ends with this factor.
ASSAY_PORTABLE float HadamardFactor(int size) { return 1 / sqrtf(static_cast<float>(size)); }

// A row's index score: head h joins chain h % 8, in rising order. Then chain i + 4 is added to
// chain i, then i + 2, then i + 1, and the sum is multiplied by the row's step.
constexpr int kIndexChains = 8;

// `gain` is the head's weight times its query's step.
ASSAY_PORTABLE float AddIndexHead(float chain, float gain, int32_t dot) {
  return fmaf(gain, static_cast<float>(dot > 0 ? dot : 0), chain);
}

// The rows that one token attends to, in tiles: first those of its window from the oldest, then
// the compressed ones in rising order.
class VisibleRows {
 public:
  ASSAY_PORTABLE VisibleRows(const AttendRowsOp& op, int token, int position)
      : op_(op),
        first_recent_(VisibleKeys(position, op.window).first),
        recent_(position + 1 - first_recent_),
        recent_tiles_(DivideUp(recent_, kTileKeys)),
        compressed_(op.ratio == 0 ? 0 : RowsSeenAt(position, op.ratio)) {
    if (op.chosen == nullptr || compressed_ <= op.top_k) return;
    compressed_ = op.top_k;
    chosen_ = op.chosen + int64_t{token} * op.top_k;
  }

  ASSAY_PORTABLE int tiles() const { return recent_tiles_ + DivideUp(compressed_, kTileKeys); }

  ASSAY_PORTABLE int CountIn(int tile) const {
    const int left = tile < recent_tiles_ ? recent_ - tile * kTileKeys
                                          : compressed_ - (tile - recent_tiles_) * kTileKeys;
    return left < kTileKeys ? left : kTileKeys;
  }

  ASSAY_PORTABLE const RowCache& CacheOf(int tile) const {
    return tile < recent_tiles_ ? op_.recent : op_.compressed;
  }

  ASSAY_PORTABLE CachedRow At(int tile, int i) const {
    if (tile < recent_tiles_) return RowOf(op_.recent, first_recent_ + tile * kTileKeys + i);
    const int nth = (tile - recent_tiles_) * kTileKeys + i;
    return RowOf(op_.compressed, chosen_ != nullptr ? chosen_[nth] : nth);
  }

 private:
  const AttendRowsOp& op_;
  int first_recent_;
  int recent_;
  int recent_tiles_;
  int compressed_;
  const int32_t* chosen_ = nullptr;
};

// The total that tiles merge into starts with the sink, which has no value.
ASSAY_PORTABLE SoftmaxScale SinkScale(float sink) {
  const float logit = Smaller(Larger(sink * kLog2E, -kMaxExponent), kMaxExponent);
  const float exponent = ceilf(logit);
  return {exponent, sink == sink ? Exp2(logit - exponent) : sink, 1};
}

}  // namespace assay
