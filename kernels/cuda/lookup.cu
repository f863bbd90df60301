// Gathers rows of a packed table, so that only token ids cross the bus.

#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarpSpans = kWarpLanes / 4;

// One weight, with the members that Weight() expects of a block.
template <typename Block>
struct OneWeight {
  static constexpr Form kForm = Block::kForm.LookedUp();

  uint16_t d, dmin, min;
  int level, scale, min_code;

  ASSAY_DEVICE int Level(int /*i*/) const { return level; }
  ASSAY_DEVICE int Scale(int /*sub*/) const { return scale; }
  ASSAY_DEVICE int Min(int /*sub*/) const { return min_code; }
};

template <typename Block>
requires Quarter<Block>::kFloat ASSAY_DEVICE void DecodeQuarter(const Quarter<Block>& quarter,
                                                                float* out) {
#pragma unroll
  for (int i = 0; i < kQuarter; ++i) out[i] = quarter.Value(i);
}

template <typename Block>
ASSAY_DEVICE void DecodeQuarter(const Quarter<Block>& quarter, float* out) {
  using Q = Quarter<Block>;
  OneWeight<Block> weight{};
  if constexpr (Q::kSuper) {
    const uint32_t header = quarter.Header();
    weight.d = header;
    weight.dmin = header >> 16;
  }
#pragma unroll
  for (int i = 0; i < kQuarter; ++i) {
    const int sub = i * Q::kSubs / kQuarter;
    weight.level = quarter.Levels(i / 4) >> i % 4 * 8 & 0xff;
    if constexpr (Q::kSuper) {
      weight.scale = quarter.Scale(sub);
      weight.min_code = quarter.Min(sub);
    } else {
      weight.d = quarter.PairOfD(sub) >> sub % 2 * 16;
      weight.min = quarter.PairOfMins(sub) >> sub % 2 * 16;
    }
    out[i] = Weight(weight, 0);
  }
}

// A block is one warp, and takes eight spans of one token's row.
template <typename Block>
__global__ void LookupKernel(const __grid_constant__ LookupOp op) {
  __shared__ float values[kWarpLanes][kQuarter + 1];  // Padded against bank conflicts.
  LetNextKernelStart();
  AwaitEarlierKernels();
  const int token = blockIdx.x;
  const int columns = op.table.columns;
  const int row = op.consecutive ? *op.ids + token : op.ids[token];
  const int span = min(blockIdx.y * kWarpSpans + Quad(), SpansOf(columns) - 1);
  Quarter<Block> quarter;
  quarter.Load(StripOf<Block>(op.table, row / kStripRows) + span * Quarter<Block>::kUnitBytes,
               row % kStripRows * 4 + QuadLane());
  DecodeQuarter(quarter, values[Lane()]);
  __syncwarp();

  const int first = blockIdx.y * kWarpSpans * kSpan;
  float* out = op.out + int64_t{token} * columns + first;
#pragma unroll 8
  for (int i = Lane(); i < min(kWarpSpans * kSpan, columns - first); i += kWarpLanes) {
    const float old = op.combine == Combine::kReplace ? 0 : out[i];
    out[i] = Combined(op.combine, old, values[i / kQuarter][i % kQuarter] * op.scale);
  }
}

}  // namespace

void LaunchLookup(Queue& queue, const LookupOp& op) {
  const dim3 grid(op.tokens, DivideUp(SpansOf(op.table.columns), kWarpSpans));
  WeightBlocks::Visit(op.table.type, [&](auto tag) {
    queue.Launch(LookupKernel<typename decltype(tag)::Block>, grid, kWarpLanes, 0, op);
  });
}

}  // namespace assay::cuda
