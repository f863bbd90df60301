// Attention for many tokens, on Hopper. Whole tiles are copied, and each warp group takes 64
// queries through them. The groups run freely, so the softmax of one hides the products of another.

#include <algorithm>

#include "kernels/cuda/lane_queries.cuh"
#include "kernels/cuda/warp_group.cuh"

namespace assay::cuda::hopper {
namespace {

constexpr int kGroups = 3;
constexpr int kGroupQueries = kGroupWarps * kWarpQueries;

template <typename Tile>
struct Shared {
  using Queries = typename Tile::KeyOctet[kGroups][kGroupQueries / 8];
  static constexpr int kStages = std::min<int>(4, ((226 << 10) - sizeof(Queries)) / sizeof(Tile));

  Queries queries;
  Tile tiles[kStages];
  Barrier filled[kStages];
  uint32_t readers_done[kStages];
};

template <typename Tile>
ASSAY_DEVICE void MultiplyKeys(const typename Tile::KeyOctet* queries, const Tile& tile,
                               int (&dots)[2][kLaneKeys]) {
  constexpr int kStride = sizeof(typename Tile::KeyOctet);
  const SharedOperand left(queries[0][kHigh], kStride), right(tile.keys[0][kHigh], kStride);
  uint32_t sums[kTileKeys / 2];
  const auto start = [&](Limb query, Limb key) {
#pragma unroll
    for (int step = 0; step < Tile::kSize / 32; ++step) {
      StartProduct(sums, step > 0 || query != key, left.Moved(query * kStride / 2).AtStep(step),
                   right.Moved(key * kStride / 2).AtStep(step));
    }
  };
  MultiplyLimbs(
      sums, [&] { start(kHigh, kHigh); }, [&] { start(kHigh, kLow), start(kLow, kHigh); });
#pragma unroll
  for (int i = 0; i < kTileKeys / 2; ++i) dots[i / 2 % 2][i / 4 * 2 + i % 2] = sums[i];
}

template <typename Tile, typename Queries>
ASSAY_DEVICE void MultiplyValues(const Tile& tile, const typename Queries::Weights (&w)[2],
                                 Queries& queries) {
  // As many channels at a time as there are registers for.
  constexpr int kChannels = 64;
  constexpr int kStride = sizeof(typename Tile::ValueOctet);
  uint32_t weights[2][kTileKeys / 32][4];
#pragma unroll
  for (int i = 0; i < kLaneKeys / 2; ++i) {
    weights[kHigh][i / 4][i % 4] = w[i % 2].high[i / 2];
    weights[kLow][i / 4][i % 4] = w[i % 2].low[i / 2];
  }
#pragma unroll
  for (int i = 0; i < 2 * kTileKeys / 32; ++i) Pin(weights[i % 2][i / 2]);
  const float2 steps = queries.StartMerge(w);
  const SharedOperand values(tile.values[0][kHigh], kStride);
#pragma unroll
  for (int first = 0; first < Tile::kSize; first += kChannels) {
    uint32_t sums[kChannels / 2];
    const auto start = [&](Limb weight, Limb value) {
#pragma unroll
      for (int step = 0; step < kTileKeys / 32; ++step) {
        StartProduct<Left::kUnsigned>(
            sums, step > 0 || weight != value, weights[weight][step],
            values.Moved(first / 8 * kStride + value * kStride / 2).AtStep(step));
      }
    };
    MultiplyLimbs(
        sums, [&] { start(kHigh, kHigh); },
        [&] {
          start(kLow, kHigh);
          if constexpr (Tile::kValueLimbs == 2) start(kHigh, kLow);
        });
#pragma unroll
    for (int i = 0; i < kChannels / 2; ++i) queries.Merge(steps, first / 2 + i, sums[i]);
  }
}

struct HopperArguments {
  BatchArguments batch;
  int full_blocks;  // Of each KV head. They come first, and the others leave one group idle.
};

// A block's queries. Later tokens have more keys, so their blocks start first.
struct Share {
  int kv_head, first_query, groups, first_tile, last_tile;

  ASSAY_DEVICE explicit Share(const HopperArguments& arguments) {
    const BatchArguments& batch = arguments.batch;
    const int block = blockIdx.x / batch.op.shape.kv_heads;
    const int end = DivideUp(batch.op.tokens * batch.group(), kGroupQueries) - block * kGroups +
                    max(0, block - arguments.full_blocks);
    kv_head = blockIdx.x % batch.op.shape.kv_heads;
    groups = min(end, block < arguments.full_blocks ? kGroups : kGroups - 1);
    first_query = (end - groups) * kGroupQueries;
    first_tile = batch.KeysOf(first_query).first / kTileKeys;
    last_tile = batch.KeysOf(end * kGroupQueries - 1).last / kTileKeys;
  }
};

// Called by one thread.
template <typename Tile>
ASSAY_DEVICE void CopyTile(const AttentionOp& op, const Share& share, int t, int stage,
                           Shared<Tile>& shared) {
  if (t > share.last_tile) return;
  shared.filled[stage].ExpectCopy(&shared.tiles[stage], &TileOf<Tile>(op, t, share.kv_head),
                                  sizeof(Tile));
}

// The last warp to leave a stage fills it again. Warps only for that would take registers, without
// which the softmax cannot overlap its chains of instructions.
template <typename Tile>
ASSAY_DEVICE void Attend(const BatchArguments& arguments, const Share& share, int warp,
                         Shared<Tile>& shared) {
  using Queries = LaneQueries<Tile::kSize>;
  Queries queries(arguments, share.kv_head, share.first_query + warp * kWarpQueries);
  auto& rounded = shared.queries[warp / kGroupWarps];
#pragma unroll
  for (int i = 0; i < 4 * Tile::kChunks; ++i) {
    const int r = i % 2, limb = i / 2 % 2, chunk = i / 4;
    rounded[warp % kGroupWarps * 2 + r][limb][chunk].Chunk(Quad(), QuadLane()) =
        arguments.Query<Tile::kSize>(share.kv_head, queries.number(r)).Chunk(Limb(limb), chunk);
  }
  FenceForAsyncReaders();
  asm volatile("bar.sync %0, %1;" ::"r"(1 + warp / kGroupWarps), "n"(kGroupThreads) : "memory");

  RingCursor at;
#pragma unroll 1
  for (int t = share.first_tile; t <= share.last_tile; ++t) {
    shared.filled[at.index].Await(at.parity);
    const Tile& tile = shared.tiles[at.index];
    int dots[2][kLaneKeys];
    MultiplyKeys(rounded, tile, dots);
    typename Queries::Weights weights[2];
    queries.Weigh(dots, tile.steps, t * kTileKeys, weights);
    MultiplyValues(tile, weights, queries);
    __syncwarp();
    if (ElectOneLane() && ArrivesLast(&shared.readers_done[at.index], share.groups * kGroupWarps))
      CopyTile(arguments.op, share, t + Shared<Tile>::kStages, at.index, shared);
    __syncwarp();
    at.Advance(Shared<Tile>::kStages);
    queries.EndTile(t, share.first_tile, share.last_tile);
  }
}

template <typename Tile>
__global__ void __launch_bounds__(kGroups* kGroupThreads, 1)
    HopperAttentionKernel(const __grid_constant__ HopperArguments arguments) {
  if constexpr (kHasWarpGroups) {
    auto& shared = *reinterpret_cast<Shared<Tile>*>(DynamicShared());
    const Share share(arguments);
    const int stage = threadIdx.x;
    const bool starts = stage < Shared<Tile>::kStages;
    if (starts) shared.filled[stage].Init(1), shared.readers_done[stage] = 0;
    FenceForAsyncReaders();
    __syncthreads();
    AwaitEarlierKernels();
    if (starts) CopyTile(arguments.batch.op, share, share.first_tile + stage, stage, shared);
    if (const int warp = Warp(); warp < share.groups * kGroupWarps)
      Attend(arguments.batch, share, warp, shared);
  }
}

}  // namespace

void LaunchBatchAttention(Queue& queue, const AttentionOp& op) {
  const BatchArguments batch = {op, LaunchAppend(queue, op)};
  const int kv_heads = op.shape.kv_heads;
  const int groups = DivideUp(op.tokens * batch.group(), kGroupQueries);
  // Blocks give up a group where that fills the last wave.
  const int waves = DivideUp(DivideUp(groups, kGroups) * kv_heads, queue.multiprocessors());
  const int blocks =
      std::min(waves * queue.multiprocessors() / kv_heads, DivideUp(groups, kGroups - 1));
  const HopperArguments arguments = {batch, std::max(0, groups - blocks * (kGroups - 1))};
  VisitTile(op.shape, [&]<typename Tile>(Tile*) {
    if constexpr (ServesHeads(Tile::kSize)) {
      queue.Launch(HopperAttentionKernel<Tile>, blocks * kv_heads, kGroups * kGroupThreads,
                   sizeof(Shared<Tile>), arguments);
    }
  });
}

}  // namespace assay::cuda::hopper
