// Products of super-blocks with many tokens: see hopper_tiles.cuh.

#include <cuda_fp16.h>

#include "kernels/cuda/hopper_tiles.cuh"
#include "kernels/cuda/super_limbs.cuh"

namespace assay::cuda::hopper {
namespace super_blocks {

// Chunk c of a token has word c of each quarter, to match the weights.
template <int kTokens>
struct Activations {
  Fragment bytes[kTokens / 8][4];
  SixteenSteps steps[kTokens / 16];
  // Of each 16 bytes: [octet][upper half of a quarter][token][quarter][16 bytes].
  __half sums[kTokens / 8][2][8][4][2];
};

struct SuperPiece : Activations<kPieceTokens> {
  static constexpr int kGroupSize = kSpan;
  static constexpr int kArrayBytes[] = {sizeof(bytes), sizeof(steps), sizeof(sums)};

  ASSAY_DEVICE void Store(int token, const RoundedRun& run) {
    const int quarter = Lane() / 8, odd = quarter % 2, chunk = Lane() % 8 * 2 + odd;
    const uint32_t other = __shfl_xor_sync(kAllLanes, odd ? run.bytes.x : run.bytes.y, 8);
    reinterpret_cast<uint2*>(
        &bytes[token / 8][chunk / 4].Chunk(token % 8, chunk % 4))[quarter / 2] =
        odd ? uint2{other, run.bytes.y} : uint2{run.bytes.x, other};
    const int sum = ReduceSum<2>(run.sum);
    if (Lane() % 2 == 0)
      sums[token / 8][Lane() % 8 / 4][token % 8][quarter][Lane() % 4 / 2] = __int2half_rn(sum);
    if (Lane() == 0) steps[token / 16].Set(token, run.step);
  }
};

template <typename Block, int kCount>
class SpanProduct;

template <typename Weights>
struct SuperKind {
  using Block = Weights;
  using Piece = SuperPiece;
  using Input = Activations<kGroupTokens>;
  static constexpr bool kTakesTurns = true;

  template <int kTokens>
  static ASSAY_DEVICE void AddSpan(const Stage<SuperKind>& stage, int warp,
                                   const Codebooks<Block> (&/*books*/)[2], Sums& sums) {
    SpanProduct<Block, kTokens / 2> product(stage, warp);
    product.StartLimbs();
    product.AddTerms(sums);
  }
};

// A warp's strip of each panel against 2 * kCount tokens, over one span.
template <typename Block, int kCount>
class SpanProduct {
 public:
  ASSAY_DEVICE SpanProduct(const Stage<SuperKind<Block>>& stage, int warp)
      : stage_(stage), warp_(warp) {}

  ASSAY_DEVICE void StartLimbs() {
    const SharedOperand input(stage_.input.bytes[0], sizeof(stage_.input.bytes[0]));
#pragma unroll
    for (int step = 0; step < 8; ++step) {
      // In this order, half of the packed words at a time will do.
      const int word = step / 4 * 4 + step % 2 * 2 + step / 2 % 2 * 8;
      if (step % 4 == 0) LoadRows();
      uint32_t high[4], low[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) Limbs::Split(rows_[i % 2], word + i / 2, high[i], low[i]);
      Pin(high);
      if constexpr (!Limbs::kOneLimb) Pin(low);
      if (step == 0) AwaitTurn(warp_ / kGroupWarps);
      BeginProducts();
      constexpr Left kHigh = Limbs::kHighIsSigned ? Left::kSigned : Left::kUnsigned;
      StartProduct<kHigh>(high_, step > 0, high, input.AtStep(word / 2));
      if constexpr (!Limbs::kOneLimb)
        StartProduct<Left::kUnsigned>(low_, step > 0, low, input.AtStep(word / 2));
      CommitProducts();
      // There are registers for the limbs of two steps only.
      if (!Limbs::kOneLimb && step < 7) AwaitProducts<1>();
    }
    if constexpr (Limbs::kOneLimb && Q::kHasMin) StartMins();
    PassTurn(warp_ / kGroupWarps);
  }

  // These are SuperBlockTerm() and AddTerm() of product.h, in steps between the waits.
  ASSAY_DEVICE void AddTerms(Sums& sums) {
    const uint32_t headers[2] = {rows_[0].Header(), rows_[1].Header()};
    AwaitProducts<0>();
    Pin(high_);
    if constexpr (!Limbs::kOneLimb) {
      Pin(low_);
#pragma unroll
      for (int i = 0; i < kCount; ++i) high_[i] = Limbs::kRadix * high_[i] + low_[i];
      Pin(high_);
      if constexpr (Q::kHasMin) StartMins();
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      high_[i] = ToBits(SuperBlockTerm<false>(Limbs::D(headers[i / 2 % 2]), high_[i], 0, 0));
    }
    if constexpr (Q::kHasMin) {
      Pin(high_);
      AwaitProducts<0>();
      Pin(low_);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      float term = FromBits(high_[i]);
      if constexpr (Q::kHasMin)
        term = fmaf(-HalfOf(headers[i / 2 % 2], 1), FromBits(low_[i]), term);
      sums[i] = AddTerm(sums[i], term, stage_.input.steps[i / 8].Of(i));
    }
  }

 private:
  using Q = Quarter<Block>;
  using Limbs = SuperLimbs<Block>;

  ASSAY_DEVICE void LoadRows() {
#pragma unroll
    for (int r = 0; r < 2; ++r) rows_[r].LoadCopy(stage_.units[r][warp_], Lane());
  }

  // The one product of halves: all its operands and partial sums are whole numbers below 2^21,
  // which Hopper's tensor cores keep exactly. It saves converting the result.
  ASSAY_DEVICE void StartMins() {
    uint32_t mins[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto min = [&](int sixteen) { return rows_[i % 2].Min(sixteen * Q::kSubs / 4); };
      // 0x6400 + n is the half 1024 + n.
      mins[i] = 0x64006400 + min(i / 2 * 2) + (min(i / 2 * 2 + 1) << 16);
      asm("sub.f16x2 %0, %0, %1;" : "+r"(mins[i]) : "r"(0x64006400));
    }
    Pin(mins);
    BeginProducts();
    StartProduct<Left::kHalves>(low_, false, mins, SharedOperand::Plain(stage_.input.sums));
    CommitProducts();
  }

  const Stage<SuperKind<Block>>& stage_;
  int warp_;
  Q rows_[2];
  uint32_t high_[kCount], low_[kCount];
};

}  // namespace super_blocks

void LaunchSuperBlocks(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products) {
  using namespace super_blocks;
  LaunchTiles<SuperKind, SuperPiece, ServesSuperBlocks>(queue, input, products);
}

}  // namespace assay::cuda::hopper
