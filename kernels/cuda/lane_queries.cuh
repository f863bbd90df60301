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
      : arguments_(arguments), kv_head_(kv_head), warps_first_(warps_first) {
#pragma unroll
    for (int r = 0; r < 2; ++r) scales_[r] = arguments.Query<kSize>(kv_head, number(r)).scale;
    const KeyRange earliest = arguments.KeysOf(warps_first),
                   latest = arguments.KeysOf(warps_first + kWarpQueries - 1);
    common_ = {latest.first, earliest.last};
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

  ASSAY_DEVICE Merger StartMerge(int r, const Weights& weights) {
    return {stretch_[r], weights.scale};
  }

  // `i` counts through the tensor cores' results for successive octets of channels.
  ASSAY_DEVICE void Merge(const Merger (&merges)[2], int i, int32_t tile_sum) {
    float& sum = sums_[i / 2 % 2][i / 4 * 2 + i % 2];
    sum = merges[i / 2 % 2](sum, static_cast<float>(tile_sum));
  }

  // The total is touched once per stretch, so it lives in the output and not in registers.
  // Merging the first stretch into an empty total would leave its sums as they are.
  ASSAY_DEVICE void EndTile(int tile, int first_tile, int last_tile) {
    if ((tile + 1) % kStretchTiles != 0 && tile != last_tile) return;
    const AttentionOp& op = arguments_.op;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const Merger merge(total_[r], stretch_[r]);
      stretch_[r] = {};
      const bool stored = number(r) < op.tokens * arguments_.group();
      const int live = stored ? op.shape.head_size - 2 * QuadLane() : 0;
      float* out =
          op.out + arguments_.IndexOf(kv_head_, number(r)) * op.shape.head_size + 2 * QuadLane();
      const auto channel = [](int i) { return i / 2 * 8 + i % 2; };
      // A head of the full size is stored in pairs, with no test for each.
      const bool whole = stored && op.shape.head_size == kSize;
      if (tile / kStretchTiles != first_tile / kStretchTiles) {
        if (whole) {
#pragma unroll
          for (int i = 0; i < kChannels; i += 2) {
            const float2 old = *reinterpret_cast<const float2*>(out + channel(i));
            sums_[r][i] = merge(old.x, sums_[r][i]),
            sums_[r][i + 1] = merge(old.y, sums_[r][i + 1]);
          }
        } else {
#pragma unroll
          for (int i = 0; i < kChannels; ++i)
            sums_[r][i] = merge(channel(i) < live ? out[channel(i)] : 0, sums_[r][i]);
        }
      }
      if (tile == last_tile) {
#pragma unroll
        for (float& sum : sums_[r]) sum = AttentionOutput(sum, total_[r]);
      }
      if (whole) {
#pragma unroll
        for (int i = 0; i < kChannels; i += 2)
          *reinterpret_cast<float2*>(out + channel(i)) = {sums_[r][i], sums_[r][i + 1]};
      } else {
#pragma unroll
        for (int i = 0; i < kChannels; ++i) {
          if (channel(i) < live) out[channel(i)] = sums_[r][i];
        }
      }
#pragma unroll
      for (float& sum : sums_[r]) sum = 0;
    }
  }

 private:
  static constexpr int kChannels = kSize / 4;

  const BatchArguments& arguments_;
  int kv_head_, warps_first_;
  KeyRange common_;  // The keys that all of the warp's queries see.
  float scales_[2];
  SoftmaxScale stretch_[2], total_[2];
  float sums_[2][kChannels] = {};
};

}  // namespace assay::cuda
