// Attention for many tokens. A block takes 128 queries of one KV head through all their keys, and
// each warp 16 of them. Queries are numbered by token, then by head within the group.

#include <algorithm>

#include "kernels/cuda/cache_tile.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/ring.cuh"
#include "kernels/cuda/softmax.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarpQueries = 16;
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kBlockQueries = kWarps * kWarpQueries;
constexpr int kLaneKeys = kTileKeys / 4;

// A tile streams through shared memory in equal pieces, keys first.
template <typename Tile>
struct Pieces {
  static constexpr int kBytes = std::min(Tile::kSize * kTileKeys, 16 << 10);
  static constexpr int kKeyOctets = kBytes / sizeof(typename Tile::KeyOctet);
  static constexpr int kValueOctets = kBytes / sizeof(typename Tile::ValueOctet);
  static constexpr int kCount = offsetof(Tile, steps) / kBytes;
  // Steps come with a tile's first piece, so they must not overtake those of two tiles before.
  static_assert(kCount >= kRingStages);
  static constexpr int kSharedBytes = kRingStages * kBytes + 2 * sizeof(TileSteps);
};

// A lane's share of a warp's queries: two of them, with a fourth of their channels.
template <typename Tile>
class LaneQueries {
 public:
  static constexpr int kChannels = Tile::kSize / 4;

  // `index` is into [tokens][heads].
  ASSAY_DEVICE void Load(int r, const AttentionOp& op, const std::byte* queries, int64_t index,
                         bool stored, KeyRange keys) {
    const auto& query = reinterpret_cast<const RoundedQuery<Tile::kSize>*>(queries)[index];
#pragma unroll
    for (int c = 0; c < Tile::kChunks; ++c) {
      high_[r][c] = query.Chunk(kHigh, c);
      low_[r][c] = query.Chunk(kLow, c);
    }
    scales_[r] = query.scale;
    keys_[r] = keys;
    out_[r] = stored ? op.out + index * op.shape.head_size : nullptr;
  }

  template <typename Ring>
  ASSAY_DEVICE void AddTile(Ring& ring, const TileSteps& steps, int first_key) {
    int dots[2][kLaneKeys];
    MultiplyKeys(ring, dots);
    TileQuery queries[2];
    bool masked = false;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      queries[r] = {scales_[r], {keys_[r].first - first_key, keys_[r].last - first_key}};
      masked |= queries[r].keys.first > 0 || queries[r].keys.last < kTileKeys - 1;
    }
    const auto run_start = [](int run) { return run / 4 * 64 + QuadLane() * 16 + run % 4 * 4; };
    Weights weights[2];
    Weigh(
        dots, queries, __any_sync(kAllLanes, masked), run_start,
        [&](int run) { return steps.keys.Run(run_start(run)); },
        [&](int run) { return steps.values.Run(run_start(run)); }, weights);
    MultiplyValues(ring, weights);
  }

  // The total is touched once per stretch, so it lives in the output and not in registers.
  // Merging the first stretch into an empty total would leave its sums as they are.
  ASSAY_DEVICE void CloseStretch(int head_size, bool is_first, bool is_last) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const Merger merge(total_[r], stretch_[r]);
      stretch_[r] = {};
      const int live = out_[r] != nullptr ? head_size - 2 * QuadLane() : 0;
      float* out = out_[r] + 2 * QuadLane();
      const auto channel = [](int i) { return i / 2 * 8 + i % 2; };
      if (!is_first) {
#pragma unroll
        for (int i = 0; i < kChannels; ++i) {
          sums_[r][i] = merge(channel(i) < live ? out[channel(i)] : 0, sums_[r][i]);
        }
      }
      if (is_last) {
#pragma unroll
        for (float& sum : sums_[r]) sum = AttentionOutput(sum, total_[r]);
      }
#pragma unroll
      for (int i = 0; i < kChannels; ++i) {
        if (channel(i) < live) out[channel(i)] = sums_[r][i];
        sums_[r][i] = 0;
      }
    }
  }

 private:
  using Weights = TileWeights<kLaneKeys / 4>;

  template <typename Ring>
  ASSAY_DEVICE void MultiplyKeys(Ring& ring, int (&dots)[2][kLaneKeys]) const {
    const typename Tile::KeyOctet* octets = nullptr;
#pragma unroll
    for (int o = 0; o < kTileKeys / 8; ++o) {
      const int at = o % Pieces<Tile>::kKeyOctets;
      if (at == 0) octets = reinterpret_cast<decltype(octets)>(ring.Next());
      int high[4] = {}, cross[4] = {};
#pragma unroll
      for (int c = 0; c < Tile::kChunks; ++c) {
        const uint4 key_high = octets[at][kHigh][c].lanes[Lane()];
        Mma<Bytes::kSigned>(high, high_[0][c], high_[1][c], key_high);
        Mma<Bytes::kSigned>(cross, low_[0][c], low_[1][c], key_high);
        Mma<Bytes::kSigned>(cross, high_[0][c], high_[1][c], octets[at][kLow][c].lanes[Lane()]);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) dots[i / 2][2 * o + i % 2] = JoinLimbs(high[i], cross[i]);
    }
  }

  template <typename Ring>
  ASSAY_DEVICE void MultiplyValues(Ring& ring, const Weights (&w)[2]) {
    const Merger merges[2] = {{stretch_[0], w[0].scale}, {stretch_[1], w[1].scale}};
    const typename Tile::ValueOctet* octets = nullptr;
#pragma unroll
    for (int o = 0; o < Tile::kSize / 8; ++o) {
      const int at = o % Pieces<Tile>::kValueOctets;
      if (at == 0) octets = reinterpret_cast<decltype(octets)>(ring.Next());
      int high[4] = {}, cross[4] = {};
#pragma unroll
      for (int c = 0; c < kTileKeys / 64; ++c) {
        const uint4 upper = FourWords(&w[0].high[4 * c]), lower = FourWords(&w[1].high[4 * c]);
        const uint4 value = octets[at][kHigh][c].lanes[Lane()];
        Mma<Bytes::kUnsigned>(high, upper, lower, value);
        Mma<Bytes::kUnsigned>(cross, FourWords(&w[0].low[4 * c]), FourWords(&w[1].low[4 * c]),
                              value);
        if constexpr (Tile::kValueLimbs == 2) {
          Mma<Bytes::kUnsigned>(cross, upper, lower, octets[at][kLow][c].lanes[Lane()]);
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float& sum = sums_[i / 2][2 * o + i % 2];
        sum = merges[i / 2](sum, static_cast<float>(JoinLimbs(high[i], cross[i])));
      }
    }
  }

  uint4 high_[2][Tile::kChunks], low_[2][Tile::kChunks];
  float scales_[2];
  KeyRange keys_[2];
  float* out_[2];
  SoftmaxScale stretch_[2], total_[2];
  float sums_[2][kChannels] = {};
};

struct BatchArguments {
  AttentionOp op;
  const std::byte* queries;
};

template <typename Tile>
__global__ void __launch_bounds__(kThreads, 256 / kThreads)
    BatchAttentionKernel(const __grid_constant__ BatchArguments arguments) {
  using P = Pieces<Tile>;
  AwaitEarlierKernels();
  const AttentionOp& op = arguments.op;
  const int group = op.heads / op.shape.kv_heads;
  const int kv_head = blockIdx.x % op.shape.kv_heads;
  // Later tokens have more keys, so their blocks start first.
  const int first_query = (gridDim.x - 1 - blockIdx.x) / op.shape.kv_heads * kBlockQueries;
  // Queries past the end repeat the last token, and are not stored.
  const auto token_of = [&](int query) { return min(query / group, op.tokens - 1); };
  const auto keys_of = [&](int query) {
    return VisibleKeys(*op.position + token_of(query), op.window);
  };
  const int first_tile = keys_of(first_query).first / kTileKeys;
  const int last_tile = keys_of(first_query + kBlockQueries - 1).last / kTileKeys;

  auto* steps = reinterpret_cast<TileSteps*>(DynamicShared() + kRingStages * P::kBytes);
  auto ring = StartRing<P::kBytes>(DynamicShared(), [&](int index, std::byte* stage) {
    const int t = first_tile + index / P::kCount, piece = index % P::kCount;
    if (t > last_tile) return;
    const Tile& tile = TileOf<Tile>(op, t, kv_head);
    StartBlockCopy<P::kBytes, kThreads>(
        stage, reinterpret_cast<const std::byte*>(&tile) + piece * P::kBytes);
    if (piece == 0) StartBlockCopy<sizeof(TileSteps), kThreads>(&steps[t % 2], &tile.steps);
  });

  LaneQueries<Tile> queries;
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const int query = first_query + Warp() * kWarpQueries + 8 * r + Quad();
    const int64_t index = int64_t{token_of(query)} * op.heads + kv_head * group + query % group;
    queries.Load(r, op, arguments.queries, index, query / group < op.tokens, keys_of(query));
  }
#pragma unroll 1
  for (int t = first_tile; t <= last_tile; ++t) {
    queries.AddTile(ring, steps[t % 2], t * kTileKeys);
    if ((t + 1) % kStretchTiles == 0 || t == last_tile) {
      queries.CloseStretch(op.shape.head_size, t / kStretchTiles == first_tile / kStretchTiles,
                           t == last_tile);
    }
  }
}

}  // namespace

void LaunchBatchAttention(Queue& queue, const AttentionOp& op) {
  const std::byte* queries = LaunchAppend(queue, op);
  const int kv_heads = op.shape.kv_heads;
  const int blocks = DivideUp(op.tokens * (op.heads / kv_heads), kBlockQueries) * kv_heads;
  VisitTile(op.shape, [&]<typename Tile>(Tile*) {
    queue.Launch(BatchAttentionKernel<Tile>, blocks, kThreads, Pieces<Tile>::kSharedBytes,
                 {op, queries});
  });
}

}  // namespace assay::cuda
