// Quantized products with many tokens, on Hopper. Blocks stay resident and take tiles of 128 rows
// by a group of tokens in turn: one warp copies, and two warp groups unpack and multiply.
//
// A `Kind` of product has:
//   Block              the weights' type;
//   Piece              one span of 64 tokens, as arrays of kArrayBytes[] that Store() fills;
//   Input              the same arrays for 128 tokens;
//   kTakesTurns        whether AddSpan() calls AwaitTurn() and PassTurn();
//   AddSpan<kTokens>   adds a warp's terms of one stage to its sums, given each panel's codebooks.
#pragma once

#include "kernels/cuda/mix_levels.cuh"
#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/rounded_input.cuh"
#include "kernels/cuda/warp_group.cuh"

namespace assay::cuda::hopper {

constexpr int kComputeWarps = kPanelStrips;
constexpr int kComputeThreads = kComputeWarps * kWarpLanes;

// A warp has a strip of each panel, as the upper and lower rows of its products.
using Sums = float[kGroupTokens / 2];

// The steps of 16 tokens, such that a lane reads its four at once.
class alignas(16) SixteenSteps {
 public:
  ASSAY_DEVICE void Set(int token, float step) {
    steps_[token % 8 / 2][token / 8 % 2 * 2 + token % 2] = step;
  }

  // For the lane's sum `i`.
  ASSAY_DEVICE float Of(int i) const {
    const float4 four = *reinterpret_cast<const float4*>(steps_[QuadLane()]);
    return Component(four, i / 4 % 2 * 2 + i % 2);
  }

 private:
  float steps_[4][4];
};

template <typename Kind>
struct alignas(512) Stage {
  using Q = Quarter<typename Kind::Block>;

  typename Kind::Input input;
  std::byte units[2][kPanelStrips][Q::kUnitBytes];
};

template <typename Kind>
using Stages = StageRing<Stage<Kind>, (226 << 10) / sizeof(Stage<Kind>)>;

struct Arguments {
  Product product;
  const std::byte* pieces;
  Grouping grouping;

  // Calls visit(group, first row) for each of this block's tiles.
  template <typename Visit>
  ASSAY_DEVICE void ForEachTile(Visit visit) const {
    const int row_blocks = RowBlocksOf(product);
#pragma unroll 1
    for (int tile = blockIdx.x; tile < grouping.groups * row_blocks; tile += gridDim.x) {
      int row_block = 0;
      const Group group = grouping.Take(tile, row_blocks, row_block);
      if (group.count == 0) return;
      visit(group, row_block * OutputRowsPerBlock(product));
    }
  }
};

// Sixteen lanes copy a strip each, and the others the three arrays of each piece.
constexpr int kCopyingLanes = 2 * kPanelStrips + 6;

template <typename Kind>
ASSAY_DEVICE void CopyTiles(const Arguments& arguments, Stages<Kind>& ring) {
  using Piece = typename Kind::Piece;
  constexpr int kUnitBytes = Stage<Kind>::Q::kUnitBytes;
  constexpr int kFirst = Piece::kArrayBytes[0], kSecond = Piece::kArrayBytes[1],
                kThird = Piece::kArrayBytes[2];
  const int spans = SpansOf(arguments.product.first.matrix.columns);
  const bool is_strip = Lane() < 2 * kPanelStrips;
  const int piece = Lane() % 2, array = (Lane() - 2 * kPanelStrips) / 2;
  const int start = array == 0 ? 0 : array == 1 ? kFirst : kFirst + kSecond;
  const int bytes = is_strip ? kUnitBytes : array == 0 ? kFirst : array == 1 ? kSecond : kThird;
  const int to =
      is_strip ? sizeof(typename Kind::Input) + Lane() * kUnitBytes : 2 * start + piece * bytes;
  RingCursor at;
  arguments.ForEachTile([&](const Group& group, int first_row) {
    const std::byte* from =
        is_strip ? PanelStrip<typename Kind::Block>(arguments.product, group.member, first_row,
                                                    Lane() / kPanelStrips, Lane() % kPanelStrips)
                 : arguments.pieces +
                       sizeof(Piece) * spans * (group.first_slot / kPieceTokens + piece) + start;
    // The third array serves the mins.
    const bool needed =
        is_strip || (piece * kPieceTokens < group.count && (array < 2 || Stage<Kind>::Q::kHasMin));
#pragma unroll 1
    for (int span = 0; span < spans; ++span, from += is_strip ? kUnitBytes : sizeof(Piece)) {
      ring.Fill(at, to, from, needed ? bytes : 0);
    }
  });
}

// The groups may take turns on the tensor cores, so that the float work of one overlaps the
// products of the other.
ASSAY_DEVICE void AwaitTurn(int group) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(kComputeThreads) : "memory");
}
ASSAY_DEVICE void PassTurn(int group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(2 - group), "n"(kComputeThreads) : "memory");
}

// Takes 64 tokens of one panel, or of a pair, at a time.
ASSAY_DEVICE void StoreSums(const Arguments& arguments, const Group& group, int row, Sums& sums) {
  constexpr int kCount = kPieceTokens / 4;
  const Product& product = arguments.product;
#pragma unroll 1
  for (int first = 0; first < group.count; first += kPieceTokens) {
    int to[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int token = first + i / 2 * 8 + 2 * QuadLane() + i % 2;
      to[i] = token < group.count ? arguments.grouping.RowOf(group.first_slot + token) : -1;
    }
#pragma unroll 1
    for (int panel = 0; panel < (product.paired ? 1 : 2); ++panel) {
      if (row + panel * kPanelRows >= product.first.matrix.rows) break;
      float own[kCount], second[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        second[i] = sums[i / 2 * 4 + i % 2 + 2];
        own[i] = panel == 0 ? sums[i / 2 * 4 + i % 2] : second[i];
      }
      const OutputRow output(product, row + panel * kPanelRows);
      output.Store(to, output.Old(to), own, second);
    }
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) sums[i] = sums[2 * kCount + i];
  }
}

template <typename Kind>
ASSAY_DEVICE void ComputeTiles(const Arguments& arguments, Stages<Kind>& ring, int warp) {
  RingCursor at;
  if (Kind::kTakesTurns && warp >= kGroupWarps) PassTurn(1);
  arguments.ForEachTile([&](const Group& group, int first_row) {
    Sums sums = {};
    const Codebooks<typename Kind::Block> books[2] = {
        {PanelMatrix(arguments.product, 0), group.member},
        {PanelMatrix(arguments.product, 1), group.member}};
    const auto multiply = [&]<int kTokens>() {
#pragma unroll 1
      for (int left = SpansOf(arguments.product.first.matrix.columns); left > 0; --left) {
        Kind::template AddSpan<kTokens>(ring.AwaitData(at), warp, books, sums);
        ring.Release(at);
      }
    };
    const int count = __shfl_sync(kAllLanes, group.count, 0);
    if (count > 96) {
      multiply.template operator()<128>();
    } else if (count > 64) {
      multiply.template operator()<96>();
    } else if (count > 32) {
      multiply.template operator()<64>();
    } else {
      multiply.template operator()<32>();
    }
    StoreSums(arguments, group, first_row + warp * kStripRows + Quad(), sums);
  });
  if (Kind::kTakesTurns && warp < kGroupWarps) AwaitTurn(0);
}

template <typename Kind>
__global__ void __launch_bounds__(kComputeThreads + kGroupThreads, 1)
    TilesKernel(const __grid_constant__ Arguments arguments) {
  if constexpr (kHasWarpGroups) {
    auto& ring = *reinterpret_cast<Stages<Kind>*>(DynamicShared());
    ring.Init(kCopyingLanes, kComputeWarps);
    AwaitEarlierKernels();
    LetNextKernelStart();
    if (const int warp = Warp(); warp < kComputeWarps) {
      TakeRegisters<2>();
      ComputeTiles<Kind>(arguments, ring, warp);
    } else {
      GiveUpRegisters();
      if (warp == kComputeWarps && Lane() < kCopyingLanes) CopyTiles<Kind>(arguments, ring);
    }
  }
}

// `KindOf<Block>` is compiled for the forms that kServes accepts.
template <template <typename> typename KindOf, typename Piece, bool (*kServes)(const Form&)>
void LaunchTiles(Queue& queue, const ProjectionInput& input, std::span<const Product> products) {
  const Grouping grouping = LaunchGrouping(queue, input, products.front().first.matrix.members);
  const std::byte* pieces = LaunchRound<Piece>(queue, input, grouping);
  for (const Product& product : products) {
    const int blocks = std::min(RowBlocksOf(product) * grouping.groups, queue.multiprocessors());
    ProductBlocks::Visit(product.first.matrix.type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (kServes(Block::kForm)) {
        queue.Launch(TilesKernel<KindOf<Block>>, blocks, kComputeThreads + kGroupThreads,
                     sizeof(Stages<KindOf<Block>>), {product, pieces, grouping});
      }
    });
  }
}

}  // namespace assay::cuda::hopper
