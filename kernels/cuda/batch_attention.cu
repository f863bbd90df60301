// Attention for many tokens. A block takes 64 queries of one KV head through all their keys.

#include <algorithm>

#include "kernels/cuda/lane_queries.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/ring.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kBlockQueries = kWarps * kWarpQueries;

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

// A warp's products, with its queries in registers.
template <typename Tile>
class WarpProducts {
 public:
  using Queries = LaneQueries<Tile::kSize>;

  ASSAY_DEVICE WarpProducts(const BatchArguments& arguments, int kv_head, const Queries& queries) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const auto& query = arguments.Query<Tile::kSize>(kv_head, queries.number(r));
#pragma unroll
      for (int c = 0; c < Tile::kChunks; ++c) {
        high_[r][c] = query.Chunk(kHigh, c);
        low_[r][c] = query.Chunk(kLow, c);
      }
    }
  }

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
        const uint4 key_high = octets[at][kHigh][c].OwnChunk();
        Mma<Bytes::kSigned>(high, high_[0][c], high_[1][c], key_high);
        Mma<Bytes::kSigned>(cross, low_[0][c], low_[1][c], key_high);
        Mma<Bytes::kSigned>(cross, high_[0][c], high_[1][c], octets[at][kLow][c].OwnChunk());
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) dots[i / 2][2 * o + i % 2] = JoinLimbs(high[i], cross[i]);
    }
  }

  template <typename Ring>
  static ASSAY_DEVICE void MultiplyValues(Ring& ring, const typename Queries::Weights (&w)[2],
                                          Queries& queries) {
    const float2 steps = queries.StartMerge(w);
    const typename Tile::ValueOctet* octets = nullptr;
#pragma unroll
    for (int o = 0; o < Tile::kSize / 8; ++o) {
      const int at = o % Pieces<Tile>::kValueOctets;
      if (at == 0) octets = reinterpret_cast<decltype(octets)>(ring.Next());
      int high[4] = {}, cross[4] = {};
#pragma unroll
      for (int c = 0; c < kTileKeys / 64; ++c) {
        const uint4 upper = FourWords(&w[0].high[4 * c]), lower = FourWords(&w[1].high[4 * c]);
        const uint4 value = octets[at][kHigh][c].OwnWords();
        Mma<Bytes::kUnsigned>(high, upper, lower, value);
        Mma<Bytes::kUnsigned>(cross, FourWords(&w[0].low[4 * c]), FourWords(&w[1].low[4 * c]),
                              value);
        if constexpr (Tile::kValueLimbs == 2) {
          Mma<Bytes::kUnsigned>(cross, upper, lower, octets[at][kLow][c].OwnWords());
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) queries.Merge(steps, 4 * o + i, JoinLimbs(high[i], cross[i]));
    }
  }

 private:
  uint4 high_[2][Tile::kChunks], low_[2][Tile::kChunks];
};

template <typename Tile>
__global__ void __launch_bounds__(kThreads, 256 / kThreads)
    BatchAttentionKernel(const __grid_constant__ BatchArguments arguments) {
  using P = Pieces<Tile>;
  AwaitEarlierKernels();
  const AttentionOp& op = arguments.op;
  const int kv_head = blockIdx.x % op.shape.kv_heads;
  // Later tokens have more keys, so their blocks start first.
  const int first_query = (gridDim.x - 1 - blockIdx.x) / op.shape.kv_heads * kBlockQueries;
  const int first_tile = arguments.KeysOf(first_query).first / kTileKeys;
  const int last_tile = arguments.KeysOf(first_query + kBlockQueries - 1).last / kTileKeys;

  auto* steps = reinterpret_cast<TileSteps*>(DynamicShared() + kRingStages * P::kBytes);
  auto ring = StartRing<P::kBytes>(DynamicShared(), [&](int index, std::byte* stage) {
    const int t = first_tile + index / P::kCount, piece = index % P::kCount;
    if (t > last_tile) return;
    const Tile& tile = TileOf<Tile>(op, t, kv_head);
    StartBlockCopy<P::kBytes, kThreads>(
        stage, reinterpret_cast<const std::byte*>(&tile) + piece * P::kBytes);
    if (piece == 0) StartBlockCopy<sizeof(TileSteps), kThreads>(&steps[t % 2], &tile.steps);
  });

  LaneQueries<Tile::kSize> queries(arguments, kv_head, first_query + Warp() * kWarpQueries);
  const WarpProducts<Tile> products(arguments, kv_head, queries);
#pragma unroll 1
  for (int t = first_tile; t <= last_tile; ++t) {
    int dots[2][kLaneKeys];
    products.MultiplyKeys(ring, dots);
    typename LaneQueries<Tile::kSize>::Weights weights[2];
    queries.Weigh(dots, steps[t % 2], t * kTileKeys, weights);
    products.MultiplyValues(ring, weights, queries);
    queries.EndTile(t, first_tile, last_tile);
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
