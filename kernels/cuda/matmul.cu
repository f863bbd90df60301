// Quantized matrix products for many tokens, on integer tensor cores. One thread owns an output
// from its first span to its last, which fixes the order of the float additions.

#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/ring.cuh"
#include "kernels/cuda/rounded_input.cuh"
#include "kernels/cuda/span_tiles.cuh"

namespace assay::cuda {
namespace {

constexpr int kThreads = kPanelStrips * kWarpLanes;
constexpr int kPieceOctets = kPieceTokens / kOctetTokens;
constexpr int kBlockPieces = kGroupTokens / kPieceTokens;

template <typename Octet>
struct Piece {
  static constexpr int kGroupSize = Octet::kGroupSize;

  Octet octets[kPieceOctets];

  ASSAY_DEVICE void Store(int token, const RoundedRun& run) {
    octets[token / kOctetTokens].Store(token % kOctetTokens, run);
  }
};

struct MatMulArguments {
  Product product;
  const std::byte* pieces;
  Grouping grouping;
};

// A warp takes a strip of each panel, straight from global memory.
template <typename Block>
__global__ void __launch_bounds__(kThreads, 1)
    MatMulKernel(const __grid_constant__ MatMulArguments arguments) {
  using Q = Quarter<Block>;
  using Input = Piece<typename SpanTile<Block>::Octet>;
  static_assert(sizeof(SumTile) <= kRingStages * sizeof(Input));

  const Product& product = arguments.product;
  const int spans = SpansOf(product.first.matrix.columns);
  const Grouping& grouping = arguments.grouping;
  if (grouping.group_list != nullptr) AwaitEarlierKernels();
  int row_block = 0;
  const Group group = grouping.Take(blockIdx.x, RowBlocksOf(product), row_block);
  if (group.count == 0) return;
  const int first_row = row_block * OutputRowsPerBlock(product);
  const int first_piece = group.first_slot / kPieceTokens;
  const int pieces = DivideUp(group.count, kPieceTokens);
  const Codebooks<Block> books[2] = {{PanelMatrix(product, 0), group.member},
                                     {PanelMatrix(product, 1), group.member}};

  const int warp = Warp();
  const std::byte* strips[2];
  Q rows[2];
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    strips[r] = PanelStrip<Block>(product, group.member, first_row, r, warp);
    rows[r].Load(strips[r], Lane());
  }
  AwaitEarlierKernels();

  const Input* inputs = reinterpret_cast<const Input*>(arguments.pieces) + first_piece * spans;
  auto ring = StartRing<sizeof(Input)>(DynamicShared(), [=](int index, std::byte* stage) {
    static_assert(kBlockPieces == 2);
    const int span = index >> (pieces - 1), piece = index & (pieces - 1);
    if (span < spans) StartBlockCopy<sizeof(Input), kThreads>(stage, inputs + piece * spans + span);
  });

  float sums[kBlockPieces][kPieceOctets][4] = {};
#pragma unroll 1
  for (int span = 0; span < spans; ++span) {
    const SpanTile<Block> tile(rows, books);
    const int next = min(span + 1, spans - 1);
#pragma unroll
    for (int r = 0; r < 2; ++r) rows[r].Load(strips[r] + next * Q::kUnitBytes, Lane());
#pragma unroll
    for (int piece = 0; piece < kBlockPieces; ++piece) {
      if (piece >= pieces) break;
      const auto* input = reinterpret_cast<const Input*>(ring.Next());
#pragma unroll
      for (int o = 0; o < kPieceOctets; ++o) {
        if (o == kPieceOctets / 2 && group.count <= piece * kPieceTokens + o * kOctetTokens) break;
        tile.AddTerms(input->octets[o], sums[piece][o]);
      }
    }
  }
  LetNextKernelStart();

  auto& staged = *reinterpret_cast<SumTile*>(DynamicShared());
#pragma unroll 1
  for (int piece = 0; piece < pieces; ++piece) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * kPieceOctets; ++i) {
      const int token = i / 4 * kOctetTokens + 2 * QuadLane() + i % 2;
      const int row = i % 4 / 2 * kPanelRows + warp * kStripRows + Quad();
      staged.sums[token][row] = piece == 0 ? sums[0][i / 4][i % 4] : sums[1][i / 4][i % 4];
    }
    __syncthreads();
    staged.Store(product, first_row, grouping, group, piece);
  }
}

}  // namespace

void LaunchMatMul(Queue& queue, const ProjectionInput& input, std::span<const Product> products) {
  const Grouping grouping = LaunchGrouping(queue, input, products.front().first.matrix.members);
  const std::byte* rounded = nullptr;
  for (const Product& product : products) {
    const int blocks = RowBlocksOf(product) * grouping.groups;
    ProductBlocks::Visit(product.first.matrix.type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (!Quarter<Block>::kFloat) {
        using Octet = typename SpanTile<Block>::Octet;
        if (rounded == nullptr) rounded = LaunchRound<Piece<Octet>>(queue, input, grouping);
        queue.Launch(MatMulKernel<Block>, blocks, kThreads, kRingStages * sizeof(Piece<Octet>),
                     {product, rounded, grouping});
      }
    });
  }
}

}  // namespace assay::cuda
