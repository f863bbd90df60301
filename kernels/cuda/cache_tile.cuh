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
  // `index` counts through the query, key and value heads.
  ASSAY_DEVICE WarpHead(const AttentionOp& op, int token, int position, int index)
      : rounder_(Load(op, token, position, index)) {}

  ASSAY_DEVICE void StoreQuery(float scale, RoundedQuery<kSize>& query) const {
    ForEachChannel(true, [&](int channel, Limbs limbs) {
      query.limbs[kHigh][channel] = limbs.high;
      query.limbs[kLow][channel] = limbs.low;
    });
    if (Lane() == 0) query.scale = QueryScale(rounder_.step(), scale);
  }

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

 private:
  static constexpr int kLaneChannels = kSize / kWarpLanes;

  ASSAY_DEVICE Rounder Load(const AttentionOp& op, int token, int position, int index) {
    const int size = op.shape.head_size;
    const float* head = op.qkv + (int64_t{token} * op.input_heads() + index) * size;
    const bool is_value = index >= op.heads + op.shape.kv_heads;
    const Norm norm = is_value ? op.value_norm : index < op.heads ? op.query_norm : op.key_norm;
    const Rope rope = is_value ? Rope{} : op.rope;

    // RotatedChannel() in stages, so that all the loads are in flight together.
    const auto for_each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < kLaneChannels; ++i) {
        const int channel = min(i * kWarpLanes + Lane(), size - 1);
        visit(i, channel, RopeChannel(rope, channel));
      }
    };
    float partners[kLaneChannels];
    Rotation rotations[kLaneChannels] = {};
    for_each([&](int i, int channel, RopeChannel part) {
      values_[i] = head[channel];
      partners[i] = head[part.partner()];
    });
    if (rope.dimensions > 0) {
      for_each(
          [&](int i, int, RopeChannel part) { rotations[i] = part.RotationAt(rope, position); });
    }
    if (norm.weight != nullptr) {
      Run runs[DivideUp(kSize, kSpan)];
#pragma unroll
      for (int span = 0; span * kSpan < kSize; ++span) runs[span] = LoadRun(head, size, span);
      const RowStatistics statistics = MeasureRuns(norm, runs, size, op.fault);
      for_each([&](int i, int channel, RopeChannel part) {
        values_[i] = statistics.Normalize(values_[i], norm.weight[channel], 0);
        partners[i] = statistics.Normalize(partners[i], norm.weight[part.partner()], 0);
      });
    }
    for_each([&](int i, int, RopeChannel part) {
      const bool live = i * kWarpLanes + Lane() < size;
      values_[i] = live ? part.Turn(values_[i], partners[i], rotations[i]) : 0;
    });
    return RounderFor<kWarpLanes>(values_, op.fault);
  }

  template <typename Visit>
  ASSAY_DEVICE void ForEachChannel(bool fine, Visit visit) const {
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i) {
      visit(i * kWarpLanes + Lane(),
            fine ? rounder_.ToLimbs(values_[i]) : Limbs{rounder_.ToByte(values_[i]), 0});
    }
  }

  float values_[kLaneChannels];
  Rounder rounder_;
};

// Called by a whole warp. Rounds head `index` into `query`, or into the cache if it is no query.
template <typename Tile>
ASSAY_DEVICE void RoundHead(const AttentionOp& op, int token, int position, int index,
                            RoundedQuery<Tile::kSize>* query) {
  const WarpHead<Tile::kSize> head(op, token, position, index);
  if (index < op.heads) return head.StoreQuery(op.scale, *query);
  const int kv_index = index - op.heads;
  const bool is_key = kv_index < op.shape.kv_heads;
  Tile& tile =
      TileOf<Tile>(op, position / kTileKeys, is_key ? kv_index : kv_index - op.shape.kv_heads);
  is_key ? head.StoreKey(tile, position % kTileKeys) : head.StoreValue(tile, position % kTileKeys);
}

}  // namespace assay::cuda
