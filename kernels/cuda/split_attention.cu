// Attention for a few tokens. The keys are split into parts, each a tile or a stretch, which blocks
// sum side by side; whichever block ends last merges them in order.
//
// A block serves up to eight heads of one token and KV head. The cache is the 16-row operand of the
// tensor cores, read straight from global memory, and the heads are the 8 columns.

#include <algorithm>

#include "kernels/cuda/cache_tile.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/softmax.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = kTileKeys / 16;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kBlockHeads = 8;
static_assert(kBlockHeads <= kWarps);

// Up to this many tiles, one block does better alone than several that must then meet.
constexpr int kMaxLoneTiles = 3;
// Parts are tiles while no block gets more than this many.
constexpr int kMaxTilesPerBlock = 3;

// How one query's keys are split. It follows the position, so a recorded launch serves any.
struct Split {
  int first_tile, last_tile;
  int part_tiles;

  ASSAY_DEVICE explicit Split(KeyRange keys)
      : first_tile(keys.first / kTileKeys), last_tile(keys.last / kTileKeys) {
    const int tiles = last_tile - first_tile + 1;
    part_tiles =
        tiles > kMaxLoneTiles && tiles <= kMaxTilesPerBlock * gridDim.y ? 1 : kStretchTiles;
  }

  ASSAY_DEVICE int parts() const { return last_tile / part_tiles - first_tile / part_tiles + 1; }
  ASSAY_DEVICE int Start(int part) const {
    return max(first_tile, (first_tile / part_tiles + part) * part_tiles);
  }
  ASSAY_DEVICE int End(int part) const { return min(last_tile + 1, Start(part + 1)); }
};

template <int kSize>
struct alignas(16) PartSum {
  float sums[kSize];
  SoftmaxScale scale;
};

template <int kSize>
struct Shared {
  RoundedQuery<kSize> queries[kBlockHeads];
  // Rows are padded against bank conflicts.
  alignas(16) int dots[kBlockHeads][kTileKeys + 4];
  alignas(16) uint32_t weights[2][kBlockHeads][kTileKeys / 4 + 16];
  SoftmaxScale scales[kBlockHeads];
};

// A warp's share of a part: 16 keys of each tile for the scores, and then 16 channels at a time.
template <typename Tile>
class PartSummer {
 public:
  static constexpr int kRounds = DivideUp(Tile::kSize / 16, kWarps);

  ASSAY_DEVICE PartSummer(Shared<Tile::kSize>& shared, int heads, const Tile& first)
      : shared_(shared), warp_(Warp()), heads_(heads) {
    LoadKeys(first);
    LoadValues(first);
  }

  // Called by a whole block. Starts to load `next`, if any, as registers fall free.
  ASSAY_DEVICE void AddTile(KeyRange keys, bool alone, const Tile* next) {
    MultiplyKeys();
    const float4 key_steps = key_steps_;
    if (next != nullptr) LoadKeys(*next);
    __syncthreads();
    if (warp_ < heads_) WeighHead(keys, key_steps);
    __syncthreads();
    MultiplyValues(alone);
    if (next != nullptr) LoadValues(*next);
  }

  // Calls visit(head, channel, sum, scale).
  template <typename Visit>
  ASSAY_DEVICE void ForEachSum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < 4 * kRounds; ++i) {
      const int head = 2 * QuadLane() + i % 2;
      const int channel = 8 * (ValueOctet(i / 4) + i % 4 / 2) + Quad();
      if (head < heads_ && channel < Tile::kSize) {
        visit(head, channel, sums_[i / 4][i % 4], scales_[i % 2]);
      }
    }
  }

 private:
  static ASSAY_DEVICE uint4 Load(const Fragment& fragment) { return __ldcg(&fragment.OwnChunk()); }
  static ASSAY_DEVICE float4 Load(const Steps& steps) { return __ldcg(&steps.Run(4 * Lane())); }

  ASSAY_DEVICE int ValueOctet(int round) const { return 2 * (round * kWarps + warp_); }
  ASSAY_DEVICE bool HasChannels() const {
    return Tile::kSize >= 16 * kWarps || 16 * warp_ < Tile::kSize;
  }

  ASSAY_DEVICE void LoadKeys(const Tile& tile) {
#pragma unroll
    for (int i = 0; i < 4 * Tile::kChunks; ++i) {
      keys_[i % 2][i / 2 % 2][i / 4] = Load(tile.keys[2 * warp_ + i % 2][i / 2 % 2][i / 4]);
    }
    if (warp_ < heads_) key_steps_ = Load(tile.steps.keys);
  }

  ASSAY_DEVICE void LoadValues(const Tile& tile) {
    if (warp_ < heads_) value_steps_ = Load(tile.steps.values);
    if (!HasChannels()) return;
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
#pragma unroll
      for (int i = 0; i < 4 * Tile::kValueLimbs; ++i) {
        values_[round][i % 2][i / 4][i / 2 % 2] =
            Load(tile.values[ValueOctet(round) + i % 2][i / 4][i / 2 % 2]);
      }
    }
  }

  // Columns past the last head repeat it, and their results are dropped.
  ASSAY_DEVICE int Column() const { return min(Quad(), heads_ - 1); }

  ASSAY_DEVICE void MultiplyKeys() {
    const RoundedQuery<Tile::kSize>& query = shared_.queries[Column()];
    int high[4] = {}, cross[4] = {};
#pragma unroll
    for (int c = 0; c < Tile::kChunks; ++c) {
      const uint4 query_high = query.Chunk(kHigh, c);
      Mma<Bytes::kSigned>(high, keys_[0][kHigh][c], keys_[1][kHigh][c], query_high);
      Mma<Bytes::kSigned>(cross, keys_[0][kLow][c], keys_[1][kLow][c], query_high);
      Mma<Bytes::kSigned>(cross, keys_[0][kHigh][c], keys_[1][kHigh][c], query.Chunk(kLow, c));
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int key = KeyOfRow(16 * warp_ + i / 2 * 8 + Quad());
      shared_.dots[2 * QuadLane() + i % 2][key] = JoinLimbs(high[i], cross[i]);
    }
  }

  ASSAY_DEVICE void WeighHead(KeyRange keys, float4 key_steps) {
    const int4 dots = reinterpret_cast<const int4*>(shared_.dots[warp_])[Lane()];
    const int all_dots[1][4] = {{dots.x, dots.y, dots.z, dots.w}};
    const TileQuery query[1] = {{shared_.queries[warp_].scale, keys}};
    TileWeights<1> weights[1];
    Weigh(
        all_dots, query, true, [](int) { return 4 * Lane(); }, [&](int) { return key_steps; },
        [&](int) { return value_steps_; }, weights);
    shared_.weights[kHigh][warp_][Lane()] = weights[0].high[0];
    shared_.weights[kLow][warp_][Lane()] = weights[0].low[0];
    if (Lane() == 0) shared_.scales[warp_] = weights[0].scale;
  }

  // A tile that is a part by itself keeps its own sums and step, to be merged later.
  ASSAY_DEVICE void MultiplyValues(bool alone) {
    if (!HasChannels()) return;
    const auto chunk = [&](Limb limb, int c) {
      return reinterpret_cast<const uint4*>(shared_.weights[limb][Column()])[4 * c + QuadLane()];
    };
    const SoftmaxScale tile[2] = {shared_.scales[min(2 * QuadLane(), heads_ - 1)],
                                  shared_.scales[min(2 * QuadLane() + 1, heads_ - 1)]};
    const Merger merges[2] = {{scales_[0], tile[0]}, {scales_[1], tile[1]}};
    if (alone) scales_[0] = tile[0], scales_[1] = tile[1];
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const auto& [upper, lower] = values_[round];
      int high[4] = {}, cross[4] = {};
#pragma unroll
      for (int c = 0; c < kTileKeys / 64; ++c) {
        constexpr Bytes kValues = Bytes::kSigned, kWeights = Bytes::kUnsigned;
        Mma<kValues, kWeights>(high, upper[kHigh][c], lower[kHigh][c], chunk(kHigh, c));
        Mma<kValues, kWeights>(cross, upper[kHigh][c], lower[kHigh][c], chunk(kLow, c));
        if constexpr (Tile::kValueLimbs == 2) {
          Mma<kValues, kWeights>(cross, upper[kLow][c], lower[kLow][c], chunk(kHigh, c));
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto sum = static_cast<float>(JoinLimbs(high[i], cross[i]));
        sums_[round][i] = alone ? sum : merges[i % 2](sums_[round][i], sum);
      }
    }
  }

  Shared<Tile::kSize>& shared_;
  int warp_, heads_;
  uint4 keys_[2][2][Tile::kChunks];                              // [octet][limb][chunk]
  uint4 values_[kRounds][2][Tile::kValueLimbs][kTileKeys / 64];  // [round][octet][limb][chunk]
  float4 key_steps_, value_steps_;
  float sums_[kRounds][4] = {};
  SoftmaxScale scales_[2];
};

// Called by a whole warp, for one head. Each lane has four channels, and fetches one part's scale.
template <int kSize, bool kPartsAreTiles>
ASSAY_DEVICE void MergeParts(const Split& split, const PartSum<kSize>* parts, int channel,
                             float (&totals)[4]) {
  constexpr int kInFlight = 18;
  const int count = split.parts();
  SoftmaxScale total, stretch;
  float stretches[4] = {};
  const auto add = [](SoftmaxScale& scale, float(&sums)[4], const SoftmaxScale& next,
                      float4 next_sums) {
    const Merger merge(scale, next);
#pragma unroll
    for (int c = 0; c < 4; ++c) sums[c] = merge(sums[c], Component(next_sums, c));
  };
#pragma unroll 1
  for (int first = 0; first < count; first += kInFlight) {
    const float4 scales =
        __ldcg(reinterpret_cast<const float4*>(&parts[min(first + Lane(), count - 1)].scale));
    float4 sums[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i < count)
        sums[i] = __ldcg(reinterpret_cast<const float4*>(&parts[first + i].sums[channel]));
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int part = first + i;
      if (part >= count) break;
      const SoftmaxScale next = {__shfl_sync(kAllLanes, scales.x, i),
                                 __shfl_sync(kAllLanes, scales.y, i),
                                 kPartsAreTiles ? __shfl_sync(kAllLanes, scales.z, i) : 1};
      if constexpr (!kPartsAreTiles) {
        add(total, totals, next, sums[i]);
      } else {
        add(stretch, stretches, next, sums[i]);
        if ((split.first_tile + part + 1) % kStretchTiles != 0 && part + 1 != count) continue;
        add(total, totals, stretch, {stretches[0], stretches[1], stretches[2], stretches[3]});
        stretch = {};
        for (float& sum : stretches) sum = 0;
      }
    }
  }
#pragma unroll
  for (float& sum : totals) sum = AttentionOutput(sum, total);
}

struct SplitArguments {
  AttentionOp op;
  std::byte* parts;  // [tokens][heads][max_parts]
  int max_parts;
  uint32_t* counters;
};

// The grid is [KV head and set of heads][block][token], so that idle blocks come last. A lone token
// is appended here too.
template <typename Tile>
__global__ void __launch_bounds__(kThreads, Tile::kSize > 128 ? 1 : 2)
    SplitAttentionKernel(const __grid_constant__ SplitArguments arguments) {
  constexpr int kSize = Tile::kSize;
  FetchArguments<kWarps>(arguments);
  auto& shared = *reinterpret_cast<Shared<kSize>*>(DynamicShared());
  const AttentionOp& op = arguments.op;
  const int token = blockIdx.z;
  const int group = op.heads / op.shape.kv_heads;
  const int kv_head = blockIdx.x % op.shape.kv_heads;
  // No kernel writes the position, so it can be read early.
  const int position = *op.position + token;
  const KeyRange keys = VisibleKeys(position, op.window);
  const Split split(keys);
  const int parts = split.parts();
  const int set_start = blockIdx.x / op.shape.kv_heads * kBlockHeads;
  const int set_heads = min(kBlockHeads, group - set_start);
  // Spare blocks halve a large set, so that its heads, a key and a value take one round of warps.
  const bool halves = set_heads + 2 > kWarps && 4 * parts <= gridDim.y;
  const int half = halves && blockIdx.y >= parts, block = blockIdx.y - half * parts;
  const int first_head = kv_head * group + set_start + half * kBlockHeads / 2;
  const int heads = !halves ? set_heads : min(kBlockHeads / 2, set_heads - half * kBlockHeads / 2);
  if (block >= parts) return;
  const auto prefetch = [&](int t, int end) {
    if (t < end) PrefetchToL2(&TileOf<Tile>(op, t, kv_head), sizeof(Tile));
  };
  prefetch(split.Start(block), split.End(block));
  prefetch(split.Start(block) + 1, split.End(block));
  AwaitEarlierKernels();
  LetNextKernelStart();

  const bool appends = op.appends && op.tokens == 1 && (parts - 1) % gridDim.y == block;
#pragma unroll 1
  for (int i = Warp(); i < heads + (appends ? 2 : 0); i += kWarps) {
    const int index =
        i < heads ? first_head + i : op.heads + (i - heads) * op.shape.kv_heads + kv_head;
    RoundHead<Tile>(op, token, position, index, shared.queries + min(i, heads - 1));
  }
  __syncthreads();

  const int size = op.shape.head_size;
  const int64_t first_row = int64_t{token} * op.heads + first_head;
  float* out = op.out + first_row * size;
  auto* stored =
      reinterpret_cast<PartSum<kSize>*>(arguments.parts) + first_row * arguments.max_parts;
#pragma unroll 1
  for (int part = block; part < parts; part += gridDim.y) {
    const int end = split.End(part);
    PartSummer<Tile> summer(shared, heads, TileOf<Tile>(op, split.Start(part), kv_head));
#pragma unroll 1
    for (int t = split.Start(part); t < end; ++t) {
      prefetch(t + 2, end);
      summer.AddTile({keys.first - t * kTileKeys, keys.last - t * kTileKeys}, split.part_tiles == 1,
                     t + 1 < end ? &TileOf<Tile>(op, t + 1, kv_head) : nullptr);
    }
    summer.ForEachSum([&](int head, int channel, float sum, const SoftmaxScale& scale) {
      if (parts > 1) {
        PartSum<kSize>& to = stored[head * arguments.max_parts + part];
        to.sums[channel] = sum;
        if (channel == 0) to.scale = scale;
      } else if (channel < size) {
        out[head * size + channel] = AttentionOutput(sum, scale);
      }
    });
  }
  if (parts == 1) return;

  // Timing picks the block that merges the parts, but not their order.
  uint32_t* counter = &arguments.counters[2 * (token * gridDim.x + blockIdx.x) + half];
  if (!EndsLast(counter, min(parts, static_cast<int>(gridDim.y)))) return;
  constexpr int kRounds = DivideUp(kSize, 4 * kWarpLanes);
#pragma unroll 1
  for (int i = Warp(); i < heads * kRounds; i += kWarps) {
    const int head = i / kRounds, channel = 4 * (i % kRounds * kWarpLanes + Lane());
    const PartSum<kSize>* own = stored + head * arguments.max_parts;
    float sums[4] = {};
    if (split.part_tiles == 1) {
      MergeParts<kSize, true>(split, own, min(channel, kSize - 4), sums);
    } else {
      MergeParts<kSize, false>(split, own, min(channel, kSize - 4), sums);
    }
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      if (channel + c < size) out[head * size + channel + c] = sums[c];
    }
  }
}

}  // namespace

void LaunchSplitAttention(Queue& queue, const AttentionOp& op) {
  if (op.appends && op.tokens > 1) LaunchAppend(queue, op);
  const int kv_heads = op.shape.kv_heads;
  const int head_sets = kv_heads * DivideUp(op.heads / kv_heads, kBlockHeads);
  const int tiles = DivideUp(op.shape.capacity, kTileKeys);
  const int blocks =
      std::clamp(2 * queue.multiprocessors() / (head_sets * op.tokens), 1, 4 * tiles);
  const int max_parts = std::max(kMaxTilesPerBlock * blocks, DivideUp(tiles, kStretchTiles) + 1);
  VisitTile(op.shape, [&]<typename Tile>(Tile*) {
    std::byte* parts =
        queue.Scratch(sizeof(PartSum<Tile::kSize>) * op.tokens * op.heads * max_parts);
    queue.Launch(SplitAttentionKernel<Tile>, dim3(head_sets, blocks, op.tokens), kThreads,
                 sizeof(Shared<Tile::kSize>), {op, parts, max_parts, queue.counters()});
  });
}

}  // namespace assay::cuda
