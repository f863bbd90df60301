// What the kernels for attention with many tokens share. Queries are numbered by token, then by
// head within the group of one KV head; a warp has 16, and a lane two of those.
#pragma once

#include "kernels/cuda/cache_tile.cuh"
#include "kernels/cuda/softmax.cuh"

namespace assay::cuda {

constexpr int kWarpQueries = 16;
constexpr int kLaneKeys = kTileKeys / 4;

struct BatchArguments {
  AttentionOp op;
  const std::byte* queries;  // [tokens][heads]

  ASSAY_PORTABLE int group() const { return op.heads / op.shape.kv_heads; }

  // Queries past the end repeat the last token.
  ASSAY_DEVICE int TokenOf(int query) const { return min(query / group(), op.tokens - 1); }
  ASSAY_DEVICE KeyRange KeysOf(int query) const {
    return VisibleKeys(*op.position + TokenOf(query), op.window);
  }
  ASSAY_DEVICE int64_t IndexOf(int kv_head, int query) const {
    return int64_t{TokenOf(query)} * op.heads + kv_head * group() + query % group();
  }

  template <int kSize>
  ASSAY_DEVICE const RoundedQuery<kSize>& Query(int kv_head, int query) const {
    return reinterpret_cast<const RoundedQuery<kSize>*>(queries)[IndexOf(kv_head, query)];
  }
};

// The state of a lane's two queries, with a fourth of their channels.
template <int kSize>
class LaneQueries {
 public:
  using Weights = TileWeights<kLaneKeys / 4>;

  ASSAY_DEVICE LaneQueries(const BatchArguments& arguments, int kv_head, int warps_first)
      : arguments_(arguments), warps_first_(warps_first) {
#pragma unroll
    for (int r = 0; r < 2; ++r) scales_[r] = arguments.Query<kSize>(kv_head, number(r)).scale;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const bool stored = number(r) < arguments.op.tokens * arguments.group();
      rows_[r] = Opaque(stored ? static_cast<int>(arguments.IndexOf(kv_head, number(r))) : -1);
    }
    const KeyRange earliest = arguments.KeysOf(warps_first),
                   latest = arguments.KeysOf(warps_first + kWarpQueries - 1);
    common_ = {Uniform(latest.first), Uniform(earliest.last)};
  }

  ASSAY_DEVICE int number(int r) const { return warps_first_ + 8 * r + Quad(); }

  // Run i of a lane's dots and weights is its word of the tile's keys from 16 * i.
  ASSAY_DEVICE void Weigh(const int (&dots)[2][kLaneKeys], const TileSteps& steps, int first_key,
                          Weights (&weights)[2]) const {
    const bool masked = first_key < common_.first || first_key + kTileKeys - 1 > common_.last;
    TileQuery queries[2] = {{scales_[0]}, {scales_[1]}};
    if (masked) {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const KeyRange keys = arguments_.KeysOf(number(r));
        queries[r].keys = {keys.first - first_key, keys.last - first_key};
      }
    }
    const auto run_start = [](int run) { return 16 * run + 4 * QuadLane(); };
    cuda::Weigh(
        dots, queries, masked, run_start, [&](int run) { return steps.keys.Run(run_start(run)); },
        [&](int run) { return steps.values.Run(run_start(run)); }, weights);
  }

  // Called by a whole warp. This and Merge() are a Merger's two steps. The first is seldom needed,
  // because a tile seldom raises the exponent.
  ASSAY_DEVICE float2 StartMerge(const Weights (&weights)[2]) {
    const Merger merges[2] = {{stretch_[0], weights[0].scale}, {stretch_[1], weights[1].scale}};
    const float keeps[2] = {merges[0].keep(), merges[1].keep()};
    if (__any_sync(kAllLanes, keeps[0] != 1 || keeps[1] != 1)) {
#pragma unroll
      for (int i = 0; i < 2 * kChannels; ++i) sums_[i % 2][i / 2] *= keeps[i % 2];
    }
    return {merges[0].step(), merges[1].step()};
  }

  // `i` counts through the tensor cores' results for successive octets of channels.
  ASSAY_DEVICE void Merge(float2 steps, int i, int32_t tile_sum) {
    float& sum = sums_[i / 2 % 2][i / 4 * 2 + i % 2];
    sum = fmaf(static_cast<float>(tile_sum), i / 2 % 2 == 0 ? steps.x : steps.y, sum);
  }

  // The total is touched once per stretch, so it lives in the output and not in registers.
  // Merging the first stretch into an empty total would leave its sums as they are.
  ASSAY_DEVICE void EndTile(int tile, int first_tile, int last_tile) {
    if ((tile + 1) % kStretchTiles != 0 && tile != last_tile) return;
    const Merger merges[2] = {{total_[0], stretch_[0]}, {total_[1], stretch_[1]}};
    if (tile / kStretchTiles != first_tile / kStretchTiles) {
      ForEachPair([&](int r, const float* out, bool both, float& first, float& second) {
        const float2 old = both ? *reinterpret_cast<const float2*>(out) : float2{out[0], 0};
        first = merges[r](old.x, first), second = merges[r](old.y, second);
      });
    }
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      stretch_[r] = {};
      if (tile != last_tile) continue;
#pragma unroll
      for (float& sum : sums_[r]) sum = AttentionOutput(sum, total_[r]);
    }
    ForEachPair([&](int, float* out, bool both, float first, float second) {
      both ? void(*reinterpret_cast<float2*>(out) = {first, second}) : void(out[0] = first);
    });
    memset(sums_, 0, sizeof(sums_));
  }

 private:
  static constexpr int kChannels = kSize / 4;

  // Calls visit(query, place in the output, both, sum, next sum) for neighbouring channels, or with
  // `both` false for one. Most warps have only whole heads, and need no test for each.
  template <typename Visit>
  ASSAY_DEVICE void ForEachPair(Visit visit) {
    const int size = arguments_.op.shape.head_size;
    const auto out = [&](int r) {
      return arguments_.op.out + int64_t{rows_[r]} * size + 2 * QuadLane();
    };
    if (size == kSize && __all_sync(kAllLanes, rows_[1] >= 0)) {
#pragma unroll
      for (int i = 0; i < kChannels; ++i) {
        const int r = i % 2, pair = i / 2;
        visit(r, out(r) + 8 * pair, true, sums_[r][2 * pair], sums_[r][2 * pair + 1]);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < 2 * kChannels; ++i) {
      const int r = i % 2, own = i / 2, channel = own / 2 * 8 + own % 2;
      float spare = 0;
      if (rows_[r] >= 0 && channel + 2 * QuadLane() < size)
        visit(r, out(r) + channel, false, sums_[r][own], spare);
    }
  }

  const BatchArguments& arguments_;
  int warps_first_;
  int rows_[2];      // Of the output, or negative.
  KeyRange common_;  // The keys that all of the warp's queries see.
  float scales_[2];
  SoftmaxScale stretch_[2], total_[2];
  float sums_[2][kChannels] = {};
};

}  // namespace assay::cuda
