// Attention over cached rows. With many tokens, a block takes many heads of one token through all
// of its tiles. With few, blocks take a tile and eight heads each, and whichever ends last merges.

#include <algorithm>

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/row_tile.cuh"

namespace assay::cuda {
namespace {

constexpr int kMaxSplitRowTokens = 16;
static_assert(kMaxSplitRowTokens * kMaxHeads / 8 <= Queue::kCounters);

// Finishes four channels of a head.
ASSAY_DEVICE void StoreOutput(const AttendRowsOp& op, int token, int head, int channel,
                              const float (&sums)[4], const SoftmaxScale& total) {
  const int size = op.recent.size;
  if (head >= op.heads) return;
  float* out = op.out + (int64_t{token} * op.heads + head) * size + channel;
  float2 pairs[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    pairs[i] = {AttentionOutput(sums[2 * i], total), AttentionOutput(sums[2 * i + 1], total)};
    const Rotation* rotation = RotationOf(op.rope, *op.position + token, size, channel + 2 * i);
    if (rotation != nullptr) TurnPair(*rotation, true, pairs[i].x, pairs[i].y);
  }
  if (size % 4 == 0) {
    if (channel < size)
      *reinterpret_cast<float4*>(out) = {pairs[0].x, pairs[0].y, pairs[1].x, pairs[1].y};
    return;
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (channel + 2 * i < size) reinterpret_cast<float2*>(out)[i] = pairs[i];
  }
}

template <int kOctets>
struct WholeShared {
  RowShared<kOctets> tile;
  SoftmaxScale totals[8 * kOctets];
  alignas(16) Merger merges[8 * kOctets];
};

// The grid is [token, from the last][set of heads].
template <int kOctets>
__global__ void __launch_bounds__(kRowThreads, 1)
    WholeKernel(const __grid_constant__ AttendRowsOp op) {
  using Tile = RowTile<kOctets>;
  auto& shared = *reinterpret_cast<WholeShared<kOctets>*>(DynamicShared());
  const int token = gridDim.x - 1 - blockIdx.x, first_head = blockIdx.y * 8 * kOctets;
  AwaitEarlierKernels();
  if (threadIdx.x < 8 * kOctets) {
    shared.totals[threadIdx.x] =
        SinkScale(op.sinks[min(first_head + static_cast<int>(threadIdx.x), op.heads - 1)]);
  }
  Tile::RoundQueries(op, token, first_head, shared.tile);

  const VisibleRows visible(op, token, *op.position + token);
  float totals[2][kOctets][2][4] = {};
#pragma unroll 1
  for (int t = 0; t < visible.tiles(); ++t) {
    const Tile tile(visible, t, op.recent.size, shared.tile);
    tile.Weigh([&](int head, const SoftmaxScale& scale) {
      shared.merges[head] = Merger(shared.totals[head], scale);
    });
    tile.MultiplyValues([&](int round, int o, const float(&sums)[2][4]) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        float& total = totals[round][o][i / 4][i % 4];
        total = shared.merges[8 * o + 2 * QuadLane() + i / 4](total, sums[i / 4][i % 4]);
      }
    });
  }
#pragma unroll
  for (int i = 0; i < 4 * kOctets; ++i) {
    const int o = i / 4, round = i % 2, head = 8 * o + 2 * QuadLane() + i / 2 % 2;
    StoreOutput(op, token, first_head + head, Tile::FirstChannel(round),
                totals[round][o][i / 2 % 2], shared.totals[head]);
  }
}

struct alignas(16) TileSum {
  float4 sums[kMaxHeadSize / 4];
  SoftmaxScale scale;
};

struct SplitArguments {
  AttendRowsOp op;
  TileSum* sums;  // [tokens][sets of heads][max_tiles][8]
  int max_tiles;
  uint32_t* counters;
};

// Called by a whole warp, for one head. Its sums of successive tiles lie eight apart.
ASSAY_DEVICE void MergeTiles(const AttendRowsOp& op, int token, int head, const TileSum* tiles,
                             int count) {
  constexpr int kFours = kMaxHeadSize / 4 / kWarpLanes;
  SoftmaxScale total = SinkScale(op.sinks[min(head, op.heads - 1)]);
  float totals[kFours][4] = {};
#pragma unroll 5
  for (int t = 0; t < count; ++t) {
    const TileSum& tile = tiles[8 * t];
    const float4 scale = __ldcg(reinterpret_cast<const float4*>(&tile.scale));
    const Merger merge(total, {scale.x, scale.y, scale.z});
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      const float4 sums = __ldcg(&tile.sums[i * kWarpLanes + Lane()]);
#pragma unroll
      for (int c = 0; c < 4; ++c) totals[i][c] = merge(totals[i][c], Component(sums, c));
    }
  }
#pragma unroll
  for (int i = 0; i < kFours; ++i)
    StoreOutput(op, token, head, 4 * (i * kWarpLanes + Lane()), totals[i], total);
}

// The grid is [block][set of heads][token].
__global__ void __launch_bounds__(kRowThreads, 1)
    SplitKernel(const __grid_constant__ SplitArguments arguments) {
  using Tile = RowTile<1>;
  __shared__ RowShared<1> shared;
  const AttendRowsOp& op = arguments.op;
  const int token = blockIdx.z, first_head = 8 * blockIdx.y;
  const VisibleRows visible(op, token, *op.position + token);
  const int tiles = visible.tiles();
  if (blockIdx.x >= tiles) return;
  AwaitEarlierKernels();
  LetNextKernelStart();
  Tile::RoundQueries(op, token, first_head, shared);

  const int set = token * gridDim.y + blockIdx.y;
  TileSum* stored = arguments.sums + int64_t{set} * arguments.max_tiles * 8;
#pragma unroll 1
  for (int t = blockIdx.x; t < tiles; t += gridDim.x) {
    const Tile tile(visible, t, op.recent.size, shared);
    tile.Weigh([&](int head, const SoftmaxScale& scale) { stored[8 * t + head].scale = scale; });
    tile.MultiplyValues([&](int round, int /*octet*/, const float(&sums)[2][4]) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        stored[8 * t + 2 * QuadLane() + i].sums[Tile::FirstChannel(round) / 4] = {
            sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
      }
    });
  }
  if (EndsLast(&arguments.counters[set], min(tiles, static_cast<int>(gridDim.x)))) {
    MergeTiles(op, token, first_head + Warp(), stored + Warp(), tiles);
  }
}

template <int kOctets>
void LaunchWhole(Queue& queue, const AttendRowsOp& op) {
  queue.Launch(WholeKernel<kOctets>, dim3(op.tokens, DivideUp(op.heads, 8 * kOctets)), kRowThreads,
               sizeof(WholeShared<kOctets>), op);
}

}  // namespace

void LaunchAttendRows(Queue& queue, const AttendRowsOp& op) {
  if (op.tokens > kMaxSplitRowTokens) {
    const bool wide = op.heads > 32 && sizeof(WholeShared<8>) <= queue.shared_limit();
    return wide ? LaunchWhole<8>(queue, op) : LaunchWhole<4>(queue, op);
  }
  const int compressed =
      op.chosen != nullptr ? std::min(op.top_k, op.compressed.capacity) : op.compressed.capacity;
  const int max_tiles = DivideUp(std::min(op.window, op.recent.capacity), kTileKeys) +
                        DivideUp(compressed, kTileKeys);
  const int sets = DivideUp(op.heads, 8);
  const int blocks = std::clamp(queue.multiprocessors() / (sets * op.tokens), 1, max_tiles);
  auto* sums =
      reinterpret_cast<TileSum*>(queue.Scratch(sizeof(TileSum) * op.tokens * sets * max_tiles * 8));
  queue.Launch(SplitKernel, dim3(blocks, sets, op.tokens), kRowThreads, 0,
               {op, sums, max_tiles, queue.counters()});
}

}  // namespace assay::cuda
