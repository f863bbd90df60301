// Hyper-connections in two kernels. The first updates a span of the streams and gives that span's
// terms of the row sums; the second adds the terms, and makes the gains and the next input.

#include <algorithm>

#include "kernels/arithmetic/streams.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

// Four streams have 24 rows of weights each, of which a warp takes eight.
constexpr int kWarps = 12;
constexpr int kWarpRows = 8;
constexpr int kTileBytes = 48 << 10;

struct StreamArguments {
  MixStreamsOp op;
  float* terms;  // [tokens][count][spans][each mix, then the squares]
  int tile_tokens;

  ASSAY_DEVICE int spans() const { return DivideUp(op.width, kSpan); }
  ASSAY_DEVICE float* Terms(int64_t token, int stream, int span) const {
    return terms + ((token * op.count + stream) * spans() + span) * (op.mixes() + 1);
  }
  ASSAY_DEVICE float* Stream(int64_t token, int stream) const {
    return op.streams + (token * op.count + stream) * op.width;
  }
  ASSAY_DEVICE float* Gains(int64_t token) const {
    return op.gains + token * (1 + op.count) * op.count;
  }
};

// Called by a whole warp. `copies` is [stream][256].
template <int kMost>
ASSAY_DEVICE void UpdateSpan(const StreamArguments& arguments, int64_t token, int span,
                             float* copies) {
  const MixStreamsOp& op = arguments.op;
  const Run update = LoadRun(op.update + token * op.width, op.width, span);
  Run old[kMost];
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (i < op.count) old[i] = LoadRun(arguments.Stream(token, i), op.width, span);
  }
  const int live = LiveInRun(op.width, span);
  float gains[(1 + kMost) * kMost];
#pragma unroll
  for (int i = 0; i < (1 + kMost) * kMost; ++i) {
    if (i / kMost <= op.count && i % kMost < op.count)
      gains[i] = arguments.Gains(token)[i / kMost * op.count + i % kMost];
  }
#pragma unroll
  for (int j = 0; j < kMost; ++j) {
    if (j >= op.count) break;
    Run run = update;
#pragma unroll
    for (int c = 0; c < kRun && !op.first; ++c) {
      if (c >= live) continue;
      run.values[c] = UpdatedStream<kMost>(
          op.count, update.values[c], [&](int i) { return gains[i * kMost + j]; },
          [&](int i) { return old[i].values[c]; });
    }
    StoreRun(run, op.width, span, arguments.Stream(token, j));
    StoreRun(run, kSpan, 0, copies + j * kSpan);
    const float squares = SumSpan(run, live, SquaresAround{0});
    if (Lane() == 0) arguments.Terms(token, j, span)[op.mixes()] = squares;
  }
}

// ReduceSum() of eight values at once. Quad i gets the sum of value i.
ASSAY_DEVICE float ReduceEight(float (&values)[kWarpRows]) {
#pragma unroll
  for (int half = kWarpRows / 2; half > 0; half /= 2) {
    const bool upper = Lane() & 4 * half;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const float other =
          __shfl_xor_sync(kAllLanes, upper ? values[i] : values[i + half], 4 * half);
      values[i] = (upper ? values[i + half] : values[i]) + other;
    }
  }
  return ReduceSum<4>(values[0]);
}

// The grid is [tile of tokens][span].
template <int kMost>
__global__ void __launch_bounds__(kWarps* kWarpLanes)
    UpdateKernel(const __grid_constant__ StreamArguments arguments) {
  const MixStreamsOp& op = arguments.op;
  const int span = blockIdx.y;
  const int first = blockIdx.x * arguments.tile_tokens;
  const int tokens = min(arguments.tile_tokens, op.tokens - first);
  const int items = op.count * DivideUp(op.mixes(), kWarpRows);
  auto* copies = reinterpret_cast<float*>(DynamicShared());
  Run weights[kWarpRows];
  const auto load_weights = [&](int item) {
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const int64_t row = min(item / op.count * kWarpRows + r, op.mixes() - 1);
      weights[r] =
          LoadRun(op.weights + (row * op.count + item % op.count) * op.width, op.width, span);
    }
  };
  load_weights(Warp());
  AwaitEarlierKernels();
  LetNextKernelStart();
#pragma unroll 1
  for (int t = Warp(); t < tokens; t += kWarps) {
    UpdateSpan<kMost>(arguments, first + t, span, copies + t * op.count * kSpan);
  }
  __syncthreads();

#pragma unroll 1
  for (int item = Warp(); item < items; item += kWarps) {
    if (item >= kWarps) load_weights(item);
    const int stream = item % op.count, row = item / op.count * kWarpRows + Quad();
#pragma unroll 2
    for (int t = 0; t < tokens; ++t) {
      const Run run = LoadRun<true>(copies + (t * op.count + stream) * kSpan, kSpan, 0);
      float sums[kWarpRows] = {};
#pragma unroll
      for (int i = 0; i < kWarpRows * kRun; ++i) {
        sums[i / kRun] =
            fmaf(weights[i / kRun].values[i % kRun], run.values[i % kRun], sums[i / kRun]);
      }
      const float sum = ReduceEight(sums);
      if (QuadLane() == 0 && row < op.mixes()) arguments.Terms(first + t, stream, span)[row] = sum;
    }
  }
}

// Called by a whole warp. Lane i has the factors of row i and column i.
template <int kMost>
ASSAY_DEVICE void WriteGains(const MixStreamsOp& op, float* logits, float* gains) {
  const int n = op.count, own = min(Lane(), n - 1);
  float* entries = logits + 2 * n;
  if (Lane() < n) {
    gains[own] = UpdateGain(logits[n + own]);
    SoftmaxOfGains(n, op.epsilon, entries + own * n);
  }
  __syncwarp();
  float row[kMost], column[kMost];  // Zeros past the end add nothing.
#pragma unroll
  for (int j = 0; j < kMost; ++j) {
    row[j] = j < n ? entries[own * n + j] : 0;
    column[j] = j < n ? entries[j * n + own] : 0;
  }
  const auto balanced = [&](float factor, const float(&line)[kMost], float others) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < kMost; ++j) sum = fmaf(line[j], __shfl_sync(kAllLanes, others, j), sum);
    return Balanced(factor, sum, op.epsilon);
  };
  float row_factor = 1, column_factor = 1;
  for (int round = 0; round < op.sinkhorn_rounds; ++round) {
    if (round > 0) row_factor = balanced(row_factor, row, column_factor);
    column_factor = balanced(column_factor, column, row_factor);
  }
#pragma unroll
  for (int j = 0; j < kMost; ++j) {
    const float gain = StreamGain(row[j], row_factor, __shfl_sync(kAllLanes, column_factor, j));
    if (Lane() < n && j < n) gains[(1 + own) * n + j] = gain;
  }
}

constexpr int kInputWarps = 8;

// The grid is [token][eight spans]. One more warp makes the next update's gains.
template <int kMost>
__global__ void __launch_bounds__((kInputWarps + 1) * kWarpLanes)
    InputKernel(const __grid_constant__ StreamArguments arguments) {
  __shared__ float sums[kMost * (2 + kMost) + 1], logits[kMost * (2 + kMost)];
  LetNextKernelStart();
  AwaitEarlierKernels();
  const MixStreamsOp& op = arguments.op;
  const int64_t token = blockIdx.x;
  const int span = blockIdx.y * kInputWarps + Warp();
  Run streams[kMost];
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (i < op.count && Warp() < kInputWarps)
      streams[i] = LoadRun(arguments.Stream(token, i), op.width, span);
  }
  const int row = threadIdx.x, mixes = op.mixes();
  if (row <= mixes) {
    const float* terms = arguments.Terms(token, 0, 0) + row;
    float sum = 0;
#pragma unroll 32
    for (int i = 0; i < op.count * arguments.spans(); ++i) sum += terms[i * (mixes + 1)];
    sums[row] = sum;
  }
  __syncthreads();
  if (row < mixes) {
    const RowStatistics statistics = {0, InverseStreamDeviation(op, sums[mixes])};
    logits[row] = MixLogit(op, row, sums[row], statistics.inverse_deviation);
    if (!statistics.finite() || !IsFinite(logits[row])) Raise(op.fault);
  }
  __syncthreads();
  if (Warp() == kInputWarps) {
    if (blockIdx.y == 0 && !op.last) WriteGains<kMost>(op, logits, arguments.Gains(token));
    return;
  }
  Run input = {};
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (i >= op.count) break;
    const float gain = InputGain(logits[i], op.epsilon);
#pragma unroll
    for (int c = 0; c < kRun; ++c)
      input.values[c] = fmaf(gain, streams[i].values[c], input.values[c]);
  }
  StoreRun(input, op.width, span, op.out + token * op.width);
}

}  // namespace

void LaunchMixStreams(Queue& queue, const MixStreamsOp& op) {
  const int spans = DivideUp(op.width, kSpan);
  const int token_bytes = op.count * kSpan * sizeof(float);
  const size_t terms = size_t{1} * op.tokens * op.count * spans * (op.mixes() + 1);
  const StreamArguments arguments = {op,
                                     reinterpret_cast<float*>(queue.Scratch(terms * sizeof(float))),
                                     std::min(op.tokens, kTileBytes / token_bytes)};
  const bool few = op.count <= 4;
  queue.Launch(few ? UpdateKernel<4> : UpdateKernel<kMaxStreams>,
               dim3(DivideUp(op.tokens, arguments.tile_tokens), spans), kWarps * kWarpLanes,
               arguments.tile_tokens * token_bytes, arguments);
  queue.Launch(few ? InputKernel<4> : InputKernel<kMaxStreams>,
               dim3(op.tokens, DivideUp(spans, kInputWarps)), (kInputWarps + 1) * kWarpLanes, 0,
               arguments);
}

}  // namespace assay::cuda
