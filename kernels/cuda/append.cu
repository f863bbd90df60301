// Rounds a batch's heads: keys and values into the cache, and queries into scratch memory.

#include "kernels/cuda/cache_tile.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 8;

struct AppendArguments {
  AttentionOp op;
  std::byte* queries;  // [tokens][heads]
};

// A warp takes one head of one token.
template <typename Tile>
__global__ void __launch_bounds__(kWarps* kWarpLanes)
    AppendKernel(const __grid_constant__ AppendArguments arguments) {
  LetNextKernelStart();
  AwaitEarlierKernels();
  const AttentionOp& op = arguments.op;
  const int token = blockIdx.x * kWarps + Warp();
  if (token >= op.tokens) return;
  auto* queries = reinterpret_cast<RoundedQuery<Tile::kSize>*>(arguments.queries);
  const int position = *op.position + token, index = blockIdx.y, kv_index = index - op.heads;
  WarpHead<Tile::kSize> head(op, token, position, index);
  head.Round(op.fault);
  if (kv_index < 0) return head.StoreQuery(op.scale, queries[int64_t{token} * op.heads + index]);
  const bool is_key = kv_index < op.shape.kv_heads;
  head.StoreIn(
      TileOf<Tile>(op, position / kTileKeys, is_key ? kv_index : kv_index - op.shape.kv_heads),
      position, is_key);
}

}  // namespace

size_t CacheBytes(const CacheShape& shape) {
  size_t tile_bytes = 0;
  VisitTile(shape, [&](auto* tile) { tile_bytes = sizeof(*tile); });
  return tile_bytes * DivideUp(shape.capacity, kTileKeys) * shape.kv_heads;
}

const std::byte* LaunchAppend(Queue& queue, const AttentionOp& op) {
  std::byte* queries = nullptr;
  VisitTile(op.shape, [&]<typename Tile>(Tile*) {
    queries = queue.Scratch(sizeof(RoundedQuery<Tile::kSize>) * op.tokens * op.heads);
    const dim3 grid(DivideUp(op.tokens, kWarps), op.input_heads());
    queue.Launch(AppendKernel<Tile>, grid, kWarps * kWarpLanes, 0, {op, queries});
  });
  return queries;
}

}  // namespace assay::cuda
