// Products of small blocks with many tokens: see hopper_tiles.cuh. Three float steps for each
// output and block bound them, so the next block's product runs meanwhile.

#include "kernels/cuda/hopper_tiles.cuh"
#include "kernels/cuda/small_operand.cuh"

namespace assay::cuda::hopper {
namespace {

constexpr int kSpanBlocks = kSpan / 32;

template <int kTokens>
struct Activations {
  Fragment bytes[kTokens / 8][4];
  SixteenSteps steps[kTokens / 16][kSpanBlocks];
};

struct SmallPiece : Activations<kPieceTokens> {
  static constexpr int kGroupSize = 32;
  static constexpr int kArrayBytes[] = {sizeof(bytes), sizeof(steps), 0};

  ASSAY_DEVICE void Store(int token, const RoundedRun& run) {
    reinterpret_cast<uint2*>(
        &bytes[token / 8][Lane() / 8].Chunk(token % 8, Lane() % 8 / 2))[Lane() % 2] = run.bytes;
    if (QuadLane() == 0) steps[token / 16][Quad()].Set(token, run.step);
  }
};

template <typename Weights>
struct SmallKind {
  using Block = Weights;
  using Piece = SmallPiece;
  using Input = Activations<kGroupTokens>;
  static constexpr bool kTakesTurns = false;

  template <int kTokens>
  static ASSAY_DEVICE void AddSpan(const Stage<SmallKind>& stage, int warp, Sums& sums) {
    Quarter<Block> rows[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) rows[r].LoadCopy(stage.units[r][warp], Lane());
    const SmallOperand<Block> weights(rows);
    AddPiece<0, std::min(kTokens, +kPieceTokens) / 2>(weights, stage.input, sums);
    if constexpr (kTokens > kPieceTokens)
      AddPiece<kPieceTokens, (kTokens - kPieceTokens) / 2>(weights, stage.input, sums);
  }

  template <int kFirst, int kCount>
  static ASSAY_DEVICE void AddPiece(const SmallOperand<Block>& weights, const Input& input,
                                    Sums& sums) {
    const SharedOperand bytes(input.bytes[kFirst / 8], sizeof(input.bytes[0]));
    uint32_t dots[2][kCount];
    const auto start = [&](int block) {
      const auto& [upper, lower] = weights.levels;
      const uint32_t left[4] = {upper[2 * block], lower[2 * block], upper[2 * block + 1],
                                lower[2 * block + 1]};
      BeginProducts();
      StartProduct<Left::kSigned>(dots[block % 2], false, left, bytes.AtStep(block));
      CommitProducts();
    };
    float terms[kCount] = {};
    start(0);
#pragma unroll
    for (int block = 0; block < kSpanBlocks; ++block) {
      if (block + 1 < kSpanBlocks) {
        start(block + 1);
        AwaitProducts<1>();
      } else {
        AwaitProducts<0>();
      }
      Pin(dots[block % 2]);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const float step = input.steps[kFirst / 16 + i / 8][block].Of(i);
        terms[i] = AddSmallBlock(terms[i], weights.d[i / 2 % 2][block], dots[block % 2][i], step);
      }
      Pin(terms);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      sums[kFirst / 2 + i] = AddTerm(sums[kFirst / 2 + i], terms[i], 1);
  }
};

}  // namespace

void LaunchSmallBlocks(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products) {
  LaunchTiles<SmallKind, SmallPiece, ServesSmallBlocks>(queue, input, products);
}

}  // namespace assay::cuda::hopper
