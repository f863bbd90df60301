// Attention for a few tokens splits the keys into parts, each a tile or a stretch. Blocks sum them
// side by side, and then other blocks merge them in order.
#pragma once

#include "kernels/arithmetic/attention.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// How one query's keys are split. It follows the position, so a recorded launch serves any.
struct Split {
  // Up to this many tiles, one block does better alone than several that must then meet.
  static constexpr int kMaxLoneTiles = 2;
  static constexpr int kStretchShift = 3;
  static_assert(1 << kStretchShift == kStretchTiles);

  int first_tile, last_tile;
  int shift;  // A tile's part is its number, shifted by this.

  ASSAY_DEVICE Split(const PartsOp& op, int position) {
    const KeyRange keys = VisibleKeys(position, op.window);
    first_tile = keys.first / uint32_t{kTileKeys}, last_tile = keys.last / uint32_t{kTileKeys};
    const int tiles = last_tile - first_tile + 1;
    shift = tiles > kMaxLoneTiles && tiles <= op.most_tiles_apart ? 0 : kStretchShift;
  }

  ASSAY_DEVICE int PartOf(int tile) const { return (tile >> shift) - (first_tile >> shift); }
  ASSAY_DEVICE int parts() const { return PartOf(last_tile) + 1; }
  ASSAY_DEVICE int Start(int part) const {
    return max(first_tile, ((first_tile >> shift) + part) << shift);
  }
};

// A part's sums for one head. Its SoftmaxScale lies in the four floats before them.
ASSAY_DEVICE float* SumsOf(const PartsOp& op, int row, int part) {
  return op.parts + (int64_t{row} * op.max_parts + part) * op.stride() + 4;
}

constexpr int kMergeWarps = 16;

// Called by a block's first kMergeWarps, with kMergeBytes at the start of shared memory. Merges 32
// channels of one head of one token, and the first warp calls store(place in the output, value).
class PartMerger {
 public:
  ASSAY_DEVICE PartMerger(const PartsOp& op, const Split& split, int row, int first_channel)
      : op_(op), split_(split), row_(row), channel_(first_channel + Lane()) {}

  template <typename Store>
  ASSAY_DEVICE void Run(int warp, Store store) const {
    const bool has_tiles = split_.shift == 0;
    SoftmaxScale total;
    float sum = 0;
#pragma unroll 1
    for (int first = has_tiles ? -(split_.first_tile % kStretchTiles) : 0; first < split_.parts();
         first += kMergeWarps * kStretchTiles) {
      const int left = min(split_.parts() - first, kMergeWarps * kStretchTiles);
      if (warp * kStretchTiles < left) Gather(first + warp * kStretchTiles, warp);
      SyncFirstWarps(kMergeWarps);
      const int stretches = warp > 0 ? 0 : has_tiles ? DivideUp(left, kStretchTiles) : left;
#pragma unroll 4
      for (int i = 0; i < stretches; ++i) {
        const Stretch& next = Stretches()[i];
        sum = Merger(total, {next.exponent, next.mass})(sum, next.sums[Lane()]);
      }
      SyncFirstWarps(kMergeWarps);
    }
    if (warp == 0 && channel_ < op_.size)
      store(row_ * op_.size + channel_, AttentionOutput(sum, total));
  }

 private:
  struct alignas(8) Stretch {
    float exponent, mass;
    float sums[kWarpLanes];
  };
  static_assert(sizeof(Stretch) * kMergeWarps * kStretchTiles == kMergeBytes);

  static ASSAY_DEVICE Stretch* Stretches() { return reinterpret_cast<Stretch*>(DynamicShared()); }

  // Called by a whole warp. Eight parts make one stretch, or are eight. Those before the first and
  // after the last are empty, which changes nothing.
  ASSAY_DEVICE void Gather(int first, int warp) const {
    const auto is_live = [&](int i) { return static_cast<uint32_t>(first + i) < split_.parts(); };
    const float* start = SumsOf(op_, row_, first);
    const int own = Lane() % kStretchTiles, channel = min(channel_, op_.size - 1);
    SoftmaxScale scale;
    if (is_live(own)) {
      const float4 stored = __ldcg(reinterpret_cast<const float4*>(start + own * op_.stride()) - 1);
      scale = {stored.x, stored.y, stored.z};
    }
    float sums[kStretchTiles];
#pragma unroll
    for (int i = 0; i < kStretchTiles; ++i)
      sums[i] = is_live(i) ? __ldcg(start + i * op_.stride() + channel) : 0;
    Stretch* to = Stretches() + warp;
    if (split_.shift == 0) {
      SoftmaxScale total;
      float sum = 0;
#pragma unroll
      for (int i = 0; i < kStretchTiles; ++i) sum = Merger(total, FromLane(scale, i))(sum, sums[i]);
      to->sums[Lane()] = sum;
      scale = total;
    } else {
      to += warp * (kStretchTiles - 1);
#pragma unroll
      for (int i = 0; i < kStretchTiles; ++i) to[i].sums[Lane()] = sums[i];
    }
    if (Lane() < 1 << split_.shift)
      to[Lane()].exponent = scale.exponent, to[Lane()].mass = scale.mass;
  }

  const PartsOp& op_;
  const Split& split_;
  int row_, channel_;
};

}  // namespace assay::cuda
