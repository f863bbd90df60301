// The KV cache as tensor cores read it, and how heads get there. A cache is [tiles][KV heads] of
// CacheTile. Heads are padded with zeros to the next size that has kernels.
#pragma once

#include "kernels/arithmetic/attention.h"
#include "kernels/cuda/fragment.cuh"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

// Keys are stored in an order that leaves each lane with the scores of its word of every 16 keys,
// which are the weights that it must then supply. No shuffle is needed between the products.
ASSAY_DEVICE int RowOfKey(int key) { return (key & ~14) | (key & 12) >> 1 | (key & 2) << 2; }
ASSAY_DEVICE int KeyOfRow(int row) { return (row & ~14) | (row & 6) << 1 | (row & 8) >> 2; }

// The steps of a tile's keys or values, in runs of four.
class Steps {
 public:
  ASSAY_DEVICE const float4& Run(int first_key) const { return runs_[first_key / 4]; }
  ASSAY_DEVICE void Set(int key, float step) { reinterpret_cast<float*>(runs_)[key] = step; }

 private:
  float4 runs_[kTileKeys / 4];
};

struct TileSteps {
  Steps keys, values;
};

enum Limb { kHigh, kLow };

template <int kHeadSize, int kLimbs>
struct CacheTile {
  static constexpr int kSize = kHeadSize;
  static constexpr int kValueLimbs = kLimbs;
  static constexpr int kChunks = kSize / 64;

  using KeyOctet = Fragment[2][kChunks];                     // [limb][channel / 64]
  using ValueOctet = Fragment[kValueLimbs][kTileKeys / 64];  // [limb][key / 64]

  KeyOctet keys[kTileKeys / 8];  // By RowOfKey().
  ValueOctet values[kSize / 8];  // By channel: integer tensor cores cannot transpose.
  TileSteps steps;
};

template <typename Tile>
ASSAY_DEVICE Tile& TileOf(const AttentionOp& op, int index, int kv_head) {
  const int tiles = DivideUp(op.shape.capacity, kTileKeys);
  if (index >= tiles) index %= tiles;
  return reinterpret_cast<Tile*>(op.cache)[int64_t{index} * op.shape.kv_heads + kv_head];
}

// Calls visit(Tile*) with a null pointer of the shape's tile type.
template <typename Visit>
void VisitTile(const CacheShape& shape, Visit visit) {
  const auto with_size = [&](auto size) {
    constexpr int kSize = decltype(size)::value;
    if (shape.fine_values) return visit(static_cast<CacheTile<kSize, 2>*>(nullptr));
    return visit(static_cast<CacheTile<kSize, 1>*>(nullptr));
  };
  if (shape.head_size <= 64) return with_size(std::integral_constant<int, 64>{});
  if (shape.head_size <= 128) return with_size(std::integral_constant<int, 128>{});
  if (shape.head_size <= 256) return with_size(std::integral_constant<int, 256>{});
  with_size(std::integral_constant<int, kMaxHeadSize>{});
}

template <int kSize>
struct alignas(16) RoundedQuery {
  int8_t limbs[2][kSize];
  float scale;  // From QueryScale().

  ASSAY_DEVICE uint4 Chunk(Limb limb, int chunk) const {
    return reinterpret_cast<const uint4*>(limbs[limb])[4 * chunk + QuadLane()];
  }
};

// One head of one token, spread over a warp: a lane has every 32nd channel.
template <int kSize>
class WarpHead {
 public:
  // `index` counts through the query, key and value heads. This reads nothing that a kernel writes.
  ASSAY_DEVICE WarpHead(const AttentionOp& op, int token, int position, int index)
      : size_(op.shape.head_size),
        head_(op.qkv + (int64_t{token} * op.input_heads() + index) * size_) {
    const bool is_value = index >= op.heads + op.shape.kv_heads;
    const Norm& norm = is_value ? op.value_norm : index < op.heads ? op.query_norm : op.key_norm;
    const Rope rope = is_value ? Rope{} : op.rope;
    normalizes_ = norm.weight != nullptr,
    norm_ = {.epsilon = norm.epsilon, .centered = norm.centered};
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i) {
      const RopeChannel part(rope, Channel(i));
      // A channel that does not turn has (1, 0), and itself as its partner.
      const Rotation rotation =
          Channel(i) < rope.dimensions ? part.RotationAt(rope, position) : Rotation{1, 0};
      channels_[i] = {Opaque(part.partner()), {rotation.cos, part.Turn(0, 1, {0, rotation.sin})}};
      if (normalizes_)
        channels_[i].weights = {norm.weight[Channel(i)], norm.weight[part.partner()]};
    }
  }

  ASSAY_DEVICE void Round(const Fault& fault) {
    float partners[kLaneChannels];
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i)
      values_[i] = head_[Channel(i)], partners[i] = head_[channels_[i].partner];
    if (normalizes_) {
      Run runs[DivideUp(kSize, kSpan)];
#pragma unroll
      for (int span = 0; span * kSpan < kSize; ++span) runs[span] = LoadRun(head_, size_, span);
      const RowStatistics statistics = MeasureRuns(norm_, runs, size_, fault);
#pragma unroll
      for (int i = 0; i < kLaneChannels; ++i) {
        values_[i] = statistics.Normalize(values_[i], channels_[i].weights.x, 0);
        partners[i] = statistics.Normalize(partners[i], channels_[i].weights.y, 0);
      }
    }
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i) {
      const float2 turn = channels_[i].turn;
      const bool live = i * kWarpLanes + Lane() < size_;
      values_[i] = live ? fmaf(values_[i], turn.x, partners[i] * turn.y) : 0;
    }
    rounder_ = RounderFor<kWarpLanes>(values_, fault);
  }

  ASSAY_DEVICE float step() const { return rounder_.step(); }

  ASSAY_DEVICE void StoreQuery(float scale, RoundedQuery<kSize>& query) const {
    ForEachChannel(true, [&](int channel, Limbs limbs) {
      query.limbs[kHigh][channel] = limbs.high;
      query.limbs[kLow][channel] = limbs.low;
    });
    if (Lane() == 0) query.scale = QueryScale(rounder_.step(), scale);
  }

  // For a key or a value.
  template <typename Tile>
  ASSAY_DEVICE void StoreIn(Tile& tile, int position, bool is_key) const {
    is_key ? StoreKey(tile, position % kTileKeys) : StoreValue(tile, position % kTileKeys);
  }

 private:
  static constexpr int kLaneChannels = kSize / kWarpLanes;

  ASSAY_DEVICE int Channel(int i) const { return min(i * kWarpLanes + Lane(), size_ - 1); }

  template <typename Tile>
  ASSAY_DEVICE void StoreKey(Tile& tile, int key) const {
    const int row = RowOfKey(key);
    ForEachChannel(true, [&](int channel, Limbs limbs) {
      tile.keys[row / 8][kHigh][channel / 64].At(row, channel) = limbs.high;
      tile.keys[row / 8][kLow][channel / 64].At(row, channel) = limbs.low;
    });
    if (Lane() == 0) tile.steps.keys.Set(key, rounder_.step());
  }

  template <typename Tile>
  ASSAY_DEVICE void StoreValue(Tile& tile, int key) const {
    constexpr bool kFine = Tile::kValueLimbs == 2;
    ForEachChannel(kFine, [&](int channel, Limbs limbs) {
      tile.values[channel / 8][kHigh][key / 64].At(channel, key) = limbs.high;
      if constexpr (kFine) tile.values[channel / 8][kLow][key / 64].At(channel, key) = limbs.low;
    });
    if (Lane() == 0) tile.steps.values.Set(key, rounder_.step());
  }

  template <typename Visit>
  ASSAY_DEVICE void ForEachChannel(bool fine, Visit visit) const {
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i) {
      visit(i * kWarpLanes + Lane(),
            fine ? rounder_.ToLimbs(values_[i]) : Limbs{rounder_.ToByte(values_[i]), 0});
    }
  }

  int size_;
  const float* head_;
  bool normalizes_;
  Norm norm_;
  struct {
    int partner;
    float2 turn, weights;  // Of the channel and of its partner.
  } channels_[kLaneChannels];
  float values_[kLaneChannels];
  Rounder rounder_{0};
};

}  // namespace assay::cuda
