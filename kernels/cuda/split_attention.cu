// Attention for a few tokens: the sums of the parts in parts.cuh.
//
// A block serves up to eight heads of one token and KV head. The cache is the 16-row operand of the
// tensor cores, read straight from global memory, and the heads are the 8 columns.

#include <algorithm>

#include "kernels/cuda/cache_tile.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/parts.cuh"
#include "kernels/cuda/softmax.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = kTileKeys / 16;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kBlockHeads = 8;
static_assert(kBlockHeads <= kWarps && sizeof(TileSteps) == kThreads * sizeof(float));

template <int kSize>
struct Shared {
  RoundedQuery<kSize> queries[kBlockHeads], new_key;
  float new_steps[2];  // Of the key and the value.
  TileSteps steps;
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
      : shared_(shared), heads_(heads) {
    LoadKeys(first);
  }

  // For a key that was appended to the first tile since.
  ASSAY_DEVICE void TakeNewKey(int key) {
    const int row = RowOfKey(key);
#pragma unroll
    for (int octet = 0; octet < 2; ++octet) {
      if (16 * warp() + 8 * octet + Quad() != row) continue;
#pragma unroll
      for (int i = 0; i < 2 * Tile::kChunks; ++i)
        keys_[octet][i % 2][i / 2] = shared_.new_key.Chunk(static_cast<Limb>(i % 2), i / 2);
    }
    if (threadIdx.x % kTileKeys == key) step_ = shared_.new_steps[threadIdx.x / kTileKeys];
  }

  // Called by a whole block. A warp that needs one load waits for all, so they start together: the
  // values of this tile, and the keys of the next if there is one.
  template <typename Turn, typename Meanwhile>
  ASSAY_DEVICE void AddTile(const Turn& turn, Meanwhile meanwhile) {
    MultiplyKeys();
    reinterpret_cast<float*>(&shared_.steps)[threadIdx.x] = step_;
    LoadValues(*turn.tile);
    if (turn.next != nullptr) LoadKeys(*turn.next);
    __syncthreads();
    if (warp() < heads_) WeighHead(turn.keys);
    meanwhile();
    __syncthreads();
    MultiplyValues(turn.is_alone);
  }

  // Calls start(head, scale) for each of the lane's heads, and then what that returns with each of
  // its channels and their sums. The next part starts from nothing.
  template <typename Start>
  ASSAY_DEVICE void EndPart(Start start) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const int head = 2 * QuadLane() + h;
      if (head < heads_ && HasChannels()) {
        const auto take = start(head, scales_[h]);
#pragma unroll
        for (int i = 0; i < 2 * kRounds; ++i)
          take(8 * (ValueOctet(i / 2) + i % 2) + Quad(), sums_[i / 2][i % 2 * 2 + h]);
      }
      scales_[h] = {};
    }
    memset(sums_, 0, sizeof(sums_));
  }

 private:
  static ASSAY_DEVICE int warp() { return threadIdx.x / kWarpLanes; }
  static ASSAY_DEVICE uint4 Load(const Fragment& fragment) {
    return LoadPassing(&fragment.OwnChunk());
  }

  ASSAY_DEVICE int ValueOctet(int round) const { return 2 * (round * kWarps + warp()); }
  ASSAY_DEVICE bool HasChannels() const {
    return Tile::kSize >= 16 * kWarps || 16 * warp() < Tile::kSize;
  }

  ASSAY_DEVICE void LoadKeys(const Tile& tile) {
#pragma unroll
    for (int i = 0; i < 4 * Tile::kChunks; ++i) {
      keys_[i % 2][i / 2 % 2][i / 4] = Load(tile.keys[2 * warp() + i % 2][i / 2 % 2][i / 4]);
    }
    step_ = __ldcg(reinterpret_cast<const float*>(&tile.steps) + threadIdx.x);
  }

  ASSAY_DEVICE void LoadValues(const Tile& tile) {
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
      const int key = KeyOfRow(16 * warp() + i / 2 * 8 + Quad());
      shared_.dots[2 * QuadLane() + i % 2][key] = JoinLimbs(high[i], cross[i]);
    }
  }

  ASSAY_DEVICE void WeighHead(KeyRange keys) {
    const int4 dots = reinterpret_cast<const int4*>(shared_.dots[warp()])[Lane()];
    const int all_dots[1][4] = {{dots.x, dots.y, dots.z, dots.w}};
    const TileQuery query[1] = {{shared_.queries[warp()].scale, keys}};
    TileWeights<1> weights[1];
    Weigh(
        all_dots, query, true, [](int) { return 4 * Lane(); },
        [&](int) { return shared_.steps.keys.Run(4 * Lane()); },
        [&](int) { return shared_.steps.values.Run(4 * Lane()); }, weights);
    shared_.weights[kHigh][warp()][Lane()] = weights[0].high[0];
    shared_.weights[kLow][warp()][Lane()] = weights[0].low[0];
    if (Lane() == 0) shared_.scales[warp()] = weights[0].scale;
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
  int heads_;
  uint4 keys_[2][2][Tile::kChunks];                              // [octet][limb][chunk]
  uint4 values_[kRounds][2][Tile::kValueLimbs][kTileKeys / 64];  // [round][octet][limb][chunk]
  float step_;                                                   // One of the next tile's.
  float sums_[kRounds][4] = {};
  SoftmaxScale scales_[2];
};

struct SplitArguments {
  AttentionOp op;
  PartsOp parts;
  bool cache_is_settled;
};

// The grid is [KV head and set of heads][block][token], so that idle blocks come last.
struct Share {
  int position, kv_head, first_head, heads;
  int block;  // It takes this part, and then every gridDim.y-th.

  Share() = default;
  ASSAY_DEVICE explicit Share(const SplitArguments& arguments) {
    const AttentionOp& op = arguments.op;
    // No kernel writes the position, so it can be read early.
    position = *op.position + blockIdx.z;
    kv_head = blockIdx.x % op.shape.kv_heads;
    const int group = op.heads / op.shape.kv_heads,
              parts = Split(arguments.parts, position).parts();
    const int set_start = blockIdx.x / op.shape.kv_heads * kBlockHeads;
    const int set_heads = min(kBlockHeads, group - set_start);
    // Spare blocks halve a large set, so that its heads, a key and a value take one round of warps.
    const bool halves = set_heads + 2 > kWarps && 4 * parts <= gridDim.y;
    const int half = halves && blockIdx.y >= parts;
    block = blockIdx.y - half * parts;
    first_head = kv_head * group + set_start + half * kBlockHeads / 2;
    heads = !halves ? set_heads : min(kBlockHeads / 2, set_heads - half * kBlockHeads / 2);
  }
};

// Called by a whole block. Waits for the earlier kernels, rounds the queries, and perhaps appends.
template <typename Tile>
ASSAY_DEVICE void RoundHeads(const AttentionOp& op, const Share& share, bool appends, int warp,
                             Shared<Tile::kSize>& shared) {
#pragma unroll 1
  for (int i = warp; i < share.heads + (appends ? 2 : 0); i += kWarps) {
    const int kind = i - share.heads;  // A query, then the key and the value.
    WarpHead<Tile::kSize> head(
        op, blockIdx.z, share.position,
        kind < 0 ? share.first_head + i : op.heads + kind * op.shape.kv_heads + share.kv_head);
    Tile& last = TileOf<Tile>(op, share.position / kTileKeys, share.kv_head);
    AwaitEarlierKernels();
    LetNextKernelStart();
    head.Round(op.fault);
    if (kind <= 0) head.StoreQuery(op.scale, kind < 0 ? shared.queries[i] : shared.new_key);
    if (kind >= 0) {
      if (Lane() == 0) shared.new_steps[kind] = head.step();
      head.StoreIn(last, share.position, kind == 0);
    }
    __syncwarp();
  }
  AwaitEarlierKernels();
  LetNextKernelStart();
  __syncthreads();
}

// What a block does in one turn. A thread works it out a turn ahead, and it waits in shared memory:
// a register that spilled would come back behind all the loads of a tile.
template <typename Tile>
struct Turn {
  const Tile *tile, *next;
  KeyRange keys;  // Relative to the tile.
  int number;     // Of the next tile.
  bool is_alone, ends_part, is_whole;
  float* to;  // For the first head.
  int head_stride;

  ASSAY_DEVICE void Plan(const SplitArguments& arguments, const Share& share, int t) {
    const AttentionOp& op = arguments.op;
    const Split split(arguments.parts, share.position);
    const auto tile_of = [&](int at) {
      return at <= split.last_tile ? &TileOf<Tile>(op, at, share.kv_head) : nullptr;
    };
    const int part = split.PartOf(t);
    number = split.PartOf(t + 1) == part ? t + 1 : split.Start(part + gridDim.y);
    tile = tile_of(t), next = tile_of(number);
    const KeyRange visible = VisibleKeys(share.position, op.window);
    keys = {visible.first - t * kTileKeys, visible.last - t * kTileKeys};
    is_alone = split.shift == 0, is_whole = split.parts() == 1;
    ends_part = t == split.last_tile || split.PartOf(number) != part;
    const int row = blockIdx.z * op.heads + share.first_head, size = op.shape.head_size;
    to = is_whole ? op.out + row * size : SumsOf(arguments.parts, row, part);
    head_stride = is_whole ? size : arguments.parts.max_parts * arguments.parts.stride();
  }
};

// A lone token is appended here too.
template <typename Tile>
__global__ void ASSAY_REGISTERS(kThreads, Tile::kSize > 128 ? 255 : kRegistersBesideChain)
    SplitAttentionKernel(const __grid_constant__ SplitArguments arguments) {
  __shared__ Turn<Tile> turns[2];
  __shared__ Share kept;
  FetchArguments<kWarps>(arguments);
  auto& shared = *reinterpret_cast<Shared<Tile::kSize>*>(DynamicShared());
  const AttentionOp& op = arguments.op;
  const Share share(arguments);
  const Split split(arguments.parts, share.position);
  if (share.block >= split.parts()) return;
  const int warp = Warp(), first = split.Start(share.block);
  const Tile& tile = TileOf<Tile>(op, first, share.kv_head);
  PrefetchToL2(&tile, sizeof(Tile), warp, kWarps);
  if (threadIdx.x == kThreads - 1) kept = share, turns[0].Plan(arguments, share, first);
  __syncthreads();
  if (!arguments.cache_is_settled) AwaitEarlierKernels();
  PartSummer<Tile> summer(shared, share.heads, tile);
  const bool appends =
      op.appends && op.tokens == 1 && (split.parts() - 1) % gridDim.y == share.block;
  const int late_key = appends && first == split.last_tile ? share.position % kTileKeys : -1;
  RoundHeads<Tile>(op, share, appends, warp, shared);
  if (late_key >= 0) summer.TakeNewKey(late_key);

#pragma unroll 1
  for (int side = 0;; side ^= 1) {
    const Turn<Tile>& turn = turns[side];
    summer.AddTile(turn, [&] {
      if (threadIdx.x == kThreads - 1 && turn.next != nullptr)
        turns[side ^ 1].Plan(arguments, kept, turn.number);
    });
    if (!turn.ends_part) continue;
    summer.EndPart([&](int head, const SoftmaxScale& scale) {
      float* to = turn.to + head * turn.head_stride;
      if (!turn.is_whole && threadIdx.x < 4)
        reinterpret_cast<float4*>(to)[-1] = {scale.exponent, scale.mass, scale.step};
      return [&, to, unit = turn.is_whole ? AttentionOutput(1, scale) : 1](int channel, float sum) {
        if (channel < op.shape.head_size) to[channel] = fmaf(sum, unit, 0.0F);
      };
    });
    if (turn.next == nullptr) return;
  }
}

// The grid is [head][32 channels][token].
__global__ void __launch_bounds__(kMergeWarps* kWarpLanes)
    MergeKernel(const __grid_constant__ PartsOp op) {
  LetNextKernelStart();
  const Split split(op, *op.position + blockIdx.z);
  AwaitEarlierKernels();
  if (split.parts() == 1) return;
  PartMerger(op, split, blockIdx.z * op.heads + blockIdx.x, blockIdx.y * kWarpLanes)
      .Run(Warp(), [&](int at, float value) { op.out[at] = value; });
}

}  // namespace

void LaunchMerge(Queue& queue, const PartsOp& op) {
  queue.Launch(MergeKernel, dim3(op.heads, DivideUp(op.size, kWarpLanes), op.tokens),
               kMergeWarps * kWarpLanes, kMergeBytes, op);
}

PartsOp LaunchSplitAttention(Queue& queue, const AttentionOp& op, bool cache_is_settled) {
  // Parts are tiles while no block gets more than this many.
  constexpr int kMaxTilesPerBlock = 3;
  if (op.appends && op.tokens > 1) LaunchAppend(queue, op), cache_is_settled = false;
  const int kv_heads = op.shape.kv_heads;
  const int head_sets = kv_heads * DivideUp(op.heads / kv_heads, kBlockHeads);
  const int tiles = DivideUp(op.shape.capacity, kTileKeys);
  const int blocks =
      std::clamp(2 * queue.multiprocessors() / (head_sets * op.tokens), 1, 4 * tiles);
  PartsOp parts = {nullptr,  op.position,        op.out,    op.tokens,
                   op.heads, op.shape.head_size, op.window, kMaxTilesPerBlock * blocks};
  parts.max_parts = std::max(parts.most_tiles_apart, DivideUp(tiles, kStretchTiles) + 1);
  parts.parts = reinterpret_cast<float*>(
      queue.Scratch(sizeof(float) * op.tokens * op.heads * parts.max_parts * parts.stride()));
  VisitTile(op.shape, [&]<typename Tile>(Tile*) {
    queue.Launch(SplitAttentionKernel<Tile>, dim3(head_sets, blocks, op.tokens), kThreads,
                 sizeof(Shared<Tile::kSize>), {op, parts, cache_is_settled});
  });
  return parts;
}

}  // namespace assay::cuda
