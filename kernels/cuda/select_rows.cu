// The indexer: scores every compressed row on tensor cores, then finds the best by radix selection.

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/warp_row.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 16;

struct SelectArguments {
  SelectRowsOp op;
  int first_token, tokens;  // Of this launch.
  int block_tokens;
  float* scores;  // [tokens][rows.capacity]

  // Zero where there is nothing to choose.
  ASSAY_DEVICE int RowsOf(int token) const {
    const int rows = RowsSeenAt(*op.position + first_token + token, op.ratio);
    return rows > op.top_k ? rows : 0;
  }
};

// A warp's rows, as kTiles operands of 16. Rows are kSize wide, with their padding.
template <int kSize>
class RowScorer {
 public:
  static constexpr int kTiles = 256 / kSize;
  static constexpr int kRows = 16 * kTiles;

  ASSAY_DEVICE RowScorer(const RowCache& cache, int first, int end) : first_(first) {
#pragma unroll
    for (int r = 0; r < 2 * kTiles; ++r) {
      const CachedRow row = RowOf(cache, min(first + 8 * r + Quad(), end - 1));
      steps_[r] = *row.step;
#pragma unroll
      for (int k = 0; k < kDepth; ++k) {
        const bool live = 32 * k < cache.size;
        runs_[r][k] =
            live ? reinterpret_cast<const uint4*>(row.limbs)[4 * k + QuadLane()] : uint4{};
      }
    }
  }

  // A lane has chains 2 * QuadLane() and the next.
  ASSAY_DEVICE void Score(const std::byte* queries, const float* gains, int octets, int rows,
                          float* scores) const {
    float chains[kTiles][4] = {};
#pragma unroll 2
    for (int o = 0; o < octets; ++o) {
      const auto* query =
          reinterpret_cast<const uint4*>(queries + (8 * o + Quad()) * QueryStride(kSize));
      int high[kTiles][4] = {}, cross[kTiles][4] = {};
#pragma unroll
      for (int k = 0; k < kDepth; ++k) {
        const uint4 column = query[4 * k + QuadLane()];
#pragma unroll
        for (int t = 0; t < kTiles; ++t)
          MultiplyRuns(high[t], cross[t], runs_[2 * t][k], runs_[2 * t + 1][k], column);
      }
      const float2 gain = reinterpret_cast<const float2*>(gains)[4 * o + QuadLane()];
#pragma unroll
      for (int i = 0; i < 4 * kTiles; ++i) {
        float& chain = chains[i / 4][i % 4];
        chain = AddIndexHead(chain, i % 2 == 0 ? gain.x : gain.y,
                             JoinLimbs(high[i / 4][i % 4], cross[i / 4][i % 4]));
      }
    }
#pragma unroll
    for (int r = 0; r < 2 * kTiles; ++r) {
      const float* pair = &chains[r / 2][r % 2 * 2];
      const float score = (ReduceSum<4>(pair[0]) + ReduceSum<4>(pair[1])) * steps_[r];
      const int row = first_ + 8 * r + Quad();
      if (QuadLane() == 0 && row < rows) scores[row] = score;
    }
  }

 private:
  static constexpr int kDepth = kSize / 32;

  int first_;
  uint4 runs_[2 * kTiles][kDepth];
  float steps_[2 * kTiles];
};

// The grid is [set of tokens][share of the rows]. Heads are padded to octets, with no gain.
template <int kSize>
__global__ void __launch_bounds__(kWarps* kWarpLanes)
    ScoreKernel(const __grid_constant__ SelectArguments arguments) {
  using Scorer = RowScorer<kSize>;
  FetchArguments<kWarps>(arguments);
  const SelectRowsOp& op = arguments.op;
  const int first = blockIdx.x * arguments.block_tokens;
  const int tokens = min(arguments.block_tokens, arguments.tokens - first);
  const int rows = arguments.RowsOf(first + tokens - 1);
  LetNextKernelStart();
  if (blockIdx.y * Scorer::kRows >= rows && blockIdx.y > 0) return;
  AwaitEarlierKernels();
  if (rows == 0) return;

  const int heads = RoundUp(op.heads, 8);
  std::byte* queries = DynamicShared();
  auto* gains =
      reinterpret_cast<float*>(queries + arguments.block_tokens * heads * QueryStride(kSize));
#pragma unroll 2
  for (int i = Warp(); i < tokens * heads; i += kWarps) {
    const int token = arguments.first_token + first + i / heads;
    const int64_t index = int64_t{token} * op.heads + min(i % heads, op.heads - 1);
    WarpRow<1> query(op.queries + index * op.rows.size, op.rows.size);
    const float weight = i % heads < op.heads ? op.weights[index] : 0;
    query.Turn(op.rope, *op.position + token);
    query.Simulate(op.simulation, op.rope.dimensions);
    // A token with nothing to choose has no fault to report.
    const Fault fault = {op.fault.first,
                         arguments.RowsOf(first + i / heads) > 0 ? op.fault.site : Fault::kNone};
    const float step =
        query.Round(fault, kSize, reinterpret_cast<LimbWords*>(queries + i * QueryStride(kSize)));
    if (Lane() == 0) gains[i] = weight * step;
  }
  __syncthreads();

#pragma unroll 1
  for (int row = (Warp() * gridDim.y + blockIdx.y) * Scorer::kRows; row < rows;
       row += kWarps * gridDim.y * Scorer::kRows) {
    const Scorer scorer(op.rows, row, rows);
#pragma unroll 1
    for (int t = 0; t < tokens; ++t) {
      scorer.Score(queries + t * heads * QueryStride(kSize), gains + t * heads, heads / 8, rows,
                   arguments.scores + int64_t{first + t} * op.rows.capacity);
    }
  }
}

constexpr int kThreads = 1024;
constexpr int kDigitBits = 11;
using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

// The score that the last chosen row has, and how many rows with that score are chosen.
struct Threshold {
  uint32_t bits;
  int ties;
};

// Called by a whole block. Finds one digit at a time, from the top.
ASSAY_DEVICE Threshold FindThreshold(const float* scores, int rows, int wanted,
                                     Scan::TempStorage& scan) {
  constexpr int kBins = 1 << kDigitBits;
  static_assert(kBins == 2 * kThreads);
  __shared__ int counts[kBins];
  __shared__ Threshold found;
  Threshold threshold = {0, wanted};
  const int upper = kBins - 1 - 2 * threadIdx.x;
  uint32_t known = 0;
  for (int shift = 2 * kDigitBits; shift >= 0; shift -= kDigitBits) {
    counts[upper] = counts[upper - 1] = 0;
    __syncthreads();
#pragma unroll 4
    for (int row = threadIdx.x; row < rows; row += kThreads) {
      const uint32_t bits = OrderedBits(scores[row]);
      if ((bits & known) == threshold.bits) atomicAdd(&counts[(bits >> shift) % kBins], 1);
    }
    __syncthreads();
    int above = 0;
    Scan(scan).ExclusiveSum(counts[upper] + counts[upper - 1], above);
    for (int bin = upper; bin >= upper - 1; above += counts[bin--]) {
      if (above < threshold.ties && above + counts[bin] >= threshold.ties) {
        found = {threshold.bits | uint32_t(bin) << shift, threshold.ties - above};
      }
    }
    __syncthreads();
    threshold = found;
    known = ~0U << shift;
  }
  return threshold;
}

// A block takes a token, and each thread consecutive rows.
__global__ void __launch_bounds__(kThreads)
    ChooseKernel(const __grid_constant__ SelectArguments arguments) {
  __shared__ Scan::TempStorage scans[3];
  FetchArguments<kThreads / kWarpLanes>(arguments);
  const SelectRowsOp& op = arguments.op;
  const int rows = arguments.RowsOf(blockIdx.x);
  LetNextKernelStart();
  AwaitEarlierKernels();
  if (rows == 0) return;
  const float* scores = arguments.scores + int64_t{blockIdx.x} * op.rows.capacity;
  const Threshold threshold = FindThreshold(scores, rows, op.top_k, scans[0]);

  const int first = threadIdx.x * DivideUp(rows, kThreads);
  const int end = min(first + DivideUp(rows, kThreads), rows);
  int above = 0, ties = 0;
#pragma unroll 4
  for (int row = first; row < end; ++row) {
    if (!IsFinite(scores[row])) Raise(op.fault);
    above += OrderedBits(scores[row]) > threshold.bits;
    ties += OrderedBits(scores[row]) == threshold.bits;
  }
  Scan(scans[1]).ExclusiveSum(above, above);
  Scan(scans[2]).ExclusiveSum(ties, ties);
  int32_t* out = op.chosen + int64_t{arguments.first_token + blockIdx.x} * op.top_k + above +
                 min(ties, threshold.ties);
#pragma unroll 4
  for (int row = first; row < end; ++row) {
    const uint32_t bits = OrderedBits(scores[row]);
    if (bits > threshold.bits || (bits == threshold.bits && ties++ < threshold.ties)) *out++ = row;
  }
}

}  // namespace

void LaunchSelectRows(Queue& queue, const SelectRowsOp& op) {
  if (op.rows.capacity <= op.top_k) return;
  constexpr int kMostScores = 64 << 20;
  constexpr int kMostBlockTokens = 4;
  const int size = op.rows.size <= 128 ? 128 : kMaxIndexSize;
  const size_t token_bytes = RoundUp(op.heads, 8) * (QueryStride(size) + sizeof(float));
  const int slab = std::clamp(kMostScores / op.rows.capacity, 1, op.tokens);
  auto* scores = reinterpret_cast<float*>(queue.Scratch(sizeof(float) * slab * op.rows.capacity));
  for (int first = 0; first < op.tokens; first += slab) {
    const int tokens = std::min(slab, op.tokens - first);
    // Tokens that share a block share its loads of the rows.
    const int block_tokens =
        std::min<int>({DivideUp(tokens, queue.multiprocessors()), kMostBlockTokens,
                       static_cast<int>(queue.shared_limit() / token_bytes)});
    const int sets = DivideUp(tokens, block_tokens);
    const SelectArguments arguments = {op, first, tokens, block_tokens, scores};
    queue.Launch(size == 128 ? ScoreKernel<128> : ScoreKernel<kMaxIndexSize>,
                 dim3(sets, std::max(1, queue.multiprocessors() / sets)), kWarps * kWarpLanes,
                 block_tokens * token_bytes, arguments);
    queue.Launch(ChooseKernel, tokens, kThreads, 0, arguments);
  }
}

}  // namespace assay::cuda
