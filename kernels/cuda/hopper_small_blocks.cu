// Products of small blocks with many tokens: see hopper_tiles.cuh. Three float steps for each
// output and block bound them, so the next block's product runs meanwhile.

#include "kernels/cuda/hopper_tiles.cuh"
#include "kernels/cuda/small_operand.cuh"

namespace assay::cuda::hopper {
namespace small_blocks {

constexpr int kSpanBlocks = kSpan / 32;

template <int kTokens>
struct Activations {
  Fragment bytes[kTokens / 8][4];
  SixteenSteps steps[kTokens / 16][kSpanBlocks];
  SixteenSteps sums[kTokens / 16][kSpanBlocks];  // Times their steps.
};

struct SmallPiece : Activations<kPieceTokens> {
  static constexpr int kGroupSize = 32;
  static constexpr int kArrayBytes[] = {sizeof(bytes), sizeof(steps), sizeof(sums)};

  ASSAY_DEVICE void Store(int token, const RoundedRun& run) {
    reinterpret_cast<uint2*>(
        &bytes[token / 8][Lane() / 8].Chunk(token % 8, Lane() % 8 / 2))[Lane() % 2] = run.bytes;
    const auto sum = static_cast<float>(ReduceSum<4>(run.sum));
    if (QuadLane() == 0) steps[token / 16][Quad()].Set(token, run.step);
    if (QuadLane() == 1) sums[token / 16][Quad()].Set(token, sum * run.step);
  }
};

template <typename Weights>
struct SmallKind {
  using Block = Weights;
  using Piece = SmallPiece;
  using Input = Activations<kGroupTokens>;
  static constexpr bool kTakesTurns = false;

  template <int kTokens>
  static ASSAY_DEVICE void AddSpan(const Stage<SmallKind>& stage, int warp,
                                   const Codebooks<Block> (&/*books*/)[2], Sums& sums) {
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
        if constexpr (Quarter<Block>::kHasMin) {
          // This is AddSmallBlockMin().
          terms[i] = fmaf(weights.min[i / 2 % 2][block],
                          input.sums[kFirst / 16 + i / 8][block].Of(i), terms[i]);
        }
      }
      Pin(terms);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      sums[kFirst / 2 + i] = AddTerm(sums[kFirst / 2 + i], terms[i], 1);
  }
};

// Types 105 and 106. Each 16 weights have their own d, so half of a product's depth is zero.
template <typename Weights>
struct MixKind {
  using Block = Weights;
  using Piece = SmallPiece;
  using Input = Activations<kGroupTokens>;
  static constexpr bool kTakesTurns = false;

  template <int kTokens>
  static ASSAY_DEVICE void AddSpan(const Stage<MixKind>& stage, int warp,
                                   const Codebooks<Block> (&books)[2], Sums& sums) {
    float terms[kTokens / 2] = {};
#pragma unroll 1
    for (int quarter = 0; quarter < 4; ++quarter) {
      Quarter<Block> rows[2];
#pragma unroll
      for (int r = 0; r < 2; ++r) rows[r].LoadCopy(stage.units[r][warp], 4 * Quad() + quarter);
#pragma unroll
      for (int sub = 0; sub < 4; ++sub) AddSub(stage.input, rows, books, quarter, sub, terms);
    }
#pragma unroll
    for (int i = 0; i < kTokens / 2; ++i) sums[i] = AddTerm(sums[i], terms[i], 1);
  }

  template <int kCount>
  static ASSAY_DEVICE void AddSub(const Input& input, const Quarter<Block> (&rows)[2],
                                  const Codebooks<Block> (&books)[2], int quarter, int sub,
                                  float (&terms)[kCount]) {
    uint32_t high[4] = {}, low[4] = {};
    float d[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const auto book = books[r].Select(rows[r], sub);
      const uint32_t eight = QuadLane() < 2 ? rows[r].Picks(4 * sub) : rows[r].Picks(4 * sub + 2);
      const uint32_t picks = eight >> QuadLane() % 2 * 16;
      high[sub % 2 * 2 + r] = book.High(picks), low[sub % 2 * 2 + r] = book.Low(picks);
      d[r] = book.d;
    }
    Pin(high), Pin(low);
    const SharedOperand bytes =
        SharedOperand(&input.bytes[0][quarter], sizeof(input.bytes[0])).AtStep(sub / 2);
    uint32_t dots[kCount];
    MultiplyLimbs(
        dots, [&] { StartProduct<Left::kSigned>(dots, false, high, bytes); },
        [&] { StartProduct<Left::kUnsigned>(dots, true, low, bytes); });
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float step = input.steps[i / 8][2 * quarter + sub / 2].Of(i);
      terms[i] = AddSmallBlock(terms[i], d[i / 2 % 2], dots[i], step);
    }
    Pin(terms);
  }
};

template <typename Block>
using KindOf = std::conditional_t<Block::kForm.mixed, MixKind<Block>, SmallKind<Block>>;

}  // namespace small_blocks

void LaunchSmallBlocks(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products) {
  using namespace small_blocks;
  LaunchTiles<KindOf, SmallPiece, ServesSmallBlocks>(queue, input, products);
}

}  // namespace assay::cuda::hopper
