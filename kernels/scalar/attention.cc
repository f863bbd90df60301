#include "kernels/scalar/attention.h"

#include <algorithm>
#include <array>

#include "kernels/arithmetic/attention.h"
#include "kernels/scalar/rows.h"

namespace assay::scalar {
namespace {

// A rounded head. A value with one limb has `low` all zero.
struct Head {
  float* step;
  int8_t* high;
  int8_t* low;
};

enum Part { kKey, kValue };

size_t HeadBytes(const CacheShape& shape) {
  return sizeof(float) + RoundUp(2 * shape.head_size, sizeof(float));
}

Head CachedHead(const AttentionOp& op, int64_t position, int kv_head, Part part) {
  const size_t index = (position * op.shape.kv_heads + kv_head) * 2 + part;
  std::byte* start = op.cache + index * HeadBytes(op.shape);
  auto* limbs = reinterpret_cast<int8_t*>(start + sizeof(float));
  return {reinterpret_cast<float*>(start), limbs, limbs + op.shape.head_size};
}

// `index` counts through the query, key and value heads.
std::span<const float> InputHead(const AttentionOp& op, int64_t token, int index) {
  const int64_t row = token * (op.heads + 2 * op.shape.kv_heads) + index;
  return {op.qkv + row * op.shape.head_size, static_cast<size_t>(op.shape.head_size)};
}

void Round(std::span<const float> values, bool fine, const Fault& fault, Head out) {
  const Rounder rounder = RounderFor(values, fault);
  *out.step = rounder.step();
  for (size_t i = 0; i < values.size(); ++i) {
    const Limbs limbs = fine ? rounder.ToLimbs(values[i]) : Limbs{rounder.ToByte(values[i]), 0};
    out.high[i] = limbs.high;
    out.low[i] = limbs.low;
  }
}

void RotateAndRound(const AttentionOp& op, int token, int index, const Norm& norm, Head out) {
  const std::span<const float> head = InputHead(op, token, index);
  const RowStatistics statistics = Measure(norm, head, op.fault);
  std::array<float, kMaxHeadSize> rotated{};
  for (int i = 0; i < op.shape.head_size; ++i) {
    rotated[i] = RotatedChannel(head.data(), i, norm, statistics, op.rope, *op.position + token);
  }
  Round(std::span(rotated).first(head.size()), true, op.fault, out);
}

struct PartialSum {
  SoftmaxScale scale;
  std::array<float, kMaxHeadSize> sums{};

  void Add(const PartialSum& next, int head_size) {
    const Merger merge(scale, next.scale);
    for (int i = 0; i < head_size; ++i) sums[i] = merge(sums[i], next.sums[i]);
  }
};

// Sums `count` visible keys of one tile, from position `first`.
PartialSum SumTile(const AttentionOp& op, const Head& query, int kv_head, int first, int count) {
  const int size = op.shape.head_size;
  const float query_scale = QueryScale(*query.step, op.scale);
  std::array<float, kTileKeys> scores{};
  float top = -kInfinity;
  for (int j = 0; j < count; ++j) {
    const Head key = CachedHead(op, first + j, kv_head, kKey);
    int32_t dot = 0;
    for (int i = 0; i < size; ++i) {
      dot += JoinLimbs(query.high[i] * key.high[i],
                       query.high[i] * key.low[i] + query.low[i] * key.high[i]);
    }
    scores[j] = Score(dot, *key.step);
    top = Larger(scores[j], top);
  }

  const float exponent = TileExponent(top, query_scale);
  std::array<float, kTileKeys> weights{};
  float peak = kMinWeightPeak;
  uint32_t mass = 0;
  for (int j = 0; j < count; ++j) {
    const float probability = Probability(scores[j], query_scale, exponent);
    mass += Mass(probability);
    weights[j] = probability * *CachedHead(op, first + j, kv_head, kValue).step;
    peak = Larger(weights[j], peak);
  }

  std::array<int32_t, kMaxHeadSize> sums{};
  for (int j = 0; j < count; ++j) {
    const Head value = CachedHead(op, first + j, kv_head, kValue);
    const int32_t weight = RoundProduct(weights[j], WeightGain(peak));
    const int32_t high = weight >> 8 & 0x7f;
    const int32_t low = weight & 0xff;
    for (int i = 0; i < size; ++i) {
      sums[i] += JoinLimbs(high * value.high[i], high * value.low[i] + low * value.high[i]);
    }
  }
  PartialSum tile = {TileScale(exponent, mass, peak)};
  for (int i = 0; i < size; ++i) tile.sums[i] = static_cast<float>(sums[i]);
  return tile;
}

void AttendHead(const AttentionOp& op, int token, int head) {
  const int size = op.shape.head_size;
  float step = 0;
  std::array<int8_t, kMaxHeadSize> high{};
  std::array<int8_t, kMaxHeadSize> low{};
  const Head query = {&step, high.data(), low.data()};
  RotateAndRound(op, token, head, op.query_norm, query);

  const int kv_head = head / (op.heads / op.shape.kv_heads);
  const KeyRange keys = VisibleKeys(*op.position + token, op.window);
  PartialSum total;
  PartialSum stretch;
  for (int first = keys.first; first <= keys.last;) {
    const int end = std::min(RoundUp(first + 1, kTileKeys), keys.last + 1);
    stretch.Add(SumTile(op, query, kv_head, first, end - first), size);
    if (end % (kStretchTiles * kTileKeys) == 0 || end > keys.last) {
      total.Add(stretch, size);
      stretch = {};
    }
    first = end;
  }
  float* out = op.out + (int64_t{token} * op.heads + head) * size;
  for (int i = 0; i < size; ++i) out[i] = AttentionOutput(total.sums[i], total.scale);
}

}  // namespace

size_t CacheBytes(const CacheShape& shape) {
  return HeadBytes(shape) * 2 * shape.kv_heads * shape.capacity;
}

void Attend(const AttentionOp& op, ThreadPool& pool) {
  const int kv_heads = op.shape.kv_heads;
  pool.ParallelFor(op.tokens, [&](int64_t index, int /*worker*/) {
    const int token = static_cast<int>(index);
    const int position = *op.position + token;
    for (int kv_head = 0; kv_head < kv_heads; ++kv_head) {
      RotateAndRound(op, token, op.heads + kv_head, op.key_norm,
                     CachedHead(op, position, kv_head, kKey));
      Round(InputHead(op, token, op.heads + kv_heads + kv_head), op.shape.fine_values, op.fault,
            CachedHead(op, position, kv_head, kValue));
    }
  });
  pool.ParallelFor(int64_t{op.tokens} * op.heads, [&](int64_t index, int /*worker*/) {
    AttendHead(op, static_cast<int>(index / op.heads), static_cast<int>(index % op.heads));
  });
}

}  // namespace assay::scalar
