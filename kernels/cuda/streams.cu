// Hyper-connections in two kernels. The first updates a span of the streams and gives that span's
// terms of the row sums; the second adds the terms, and makes the gains and the next input.

#include <algorithm>

#include "kernels/arithmetic/streams.h"
#include "kernels/cuda/balance.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarpRows = 8;
constexpr int kTileBytes = 48 << 10;
constexpr int kTileTokens = 12;

// Four streams have 24 rows of weights each, so twelve warps do one token's at once. Many tokens
// gain more from a second block on each multiprocessor.
constexpr int UpdateWarps(int in_flight) { return in_flight == 1 ? 12 : 8; }

struct StreamArguments {
  MixStreamsOp op;
  float* terms;  // [tokens][count][spans][each mix, then the squares]
  int tile_tokens;
  bool balances;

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

// One channel of a token. `gains` is [1 + kMost][kMost], and `copies` [stream][256].
template <int kMost>
struct Channel {
  float update = 0, old[kMost] = {};

  ASSAY_DEVICE void Load(const MixStreamsOp& op, const float* updates, const float* streams) {
    update = *updates;
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      if (i < op.count) old[i] = streams[i * op.width];
    }
  }

  ASSAY_DEVICE void Update(const MixStreamsOp& op, const float* gains, bool live, float* streams,
                           float* copies) const {
#pragma unroll
    for (int j = 0; j < kMost; ++j) {
      if (j >= op.count) break;
      const float value = op.first || !live
                              ? update
                              : UpdatedStream<kMost>(
                                    op.count, update, [&](int i) { return gains[i * kMost + j]; },
                                    [&](int i) { return old[i]; });
      if (live) streams[j * op.width] = value;
      copies[j * kSpan] = value;
    }
  }
};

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

// The grid is [tile of tokens][span]. A thread updates a channel; then a warp takes rows of a
// stream.
template <int kMost, int kInFlight>
__global__ void __launch_bounds__(UpdateWarps(kInFlight) * kWarpLanes, kInFlight == 1 ? 1 : 2)
    UpdateKernel(const __grid_constant__ StreamArguments arguments) {
  constexpr int kWarps = UpdateWarps(kInFlight);
  FetchArguments<kWarps>(arguments);
  __shared__ alignas(16) float gains[kTileTokens][(1 + kMost) * kMost];
  const MixStreamsOp& op = arguments.op;
  const int span = blockIdx.y, warp = Warp();
  const int first = blockIdx.x * arguments.tile_tokens;
  const int tokens = min(arguments.tile_tokens, op.tokens - first);
  const int octets = DivideUp(op.mixes(), kWarpRows);
  auto* copies = reinterpret_cast<float*>(DynamicShared());
  Run weights[kWarpRows];
  int stream = warp % op.count, octet = warp / op.count;
  const auto load_weights = [&] {
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const int64_t row = min(octet * kWarpRows + r, op.mixes() - 1);
      weights[r] = LoadRun(op.weights + (row * op.count + stream) * op.width, op.width, span);
    }
  };
  if (kInFlight == 1) load_weights();
  const int channel = span * kSpan + threadIdx.x, token_size = op.count * op.width;
  const bool live = threadIdx.x < kSpan && channel < op.width;
  const float* updates = op.update + int64_t{first} * op.width + channel;
  float* streams = arguments.Stream(first, 0) + channel;
  float* terms = arguments.Terms(first, 0, span);
  AwaitEarlierKernels();
  LetNextKernelStart();

  // The last threads have no channels, if any have none.
  for (int i = blockDim.x - 1 - threadIdx.x; i < tokens * (1 + kMost) * kMost; i += blockDim.x) {
    const int t = i / ((1 + kMost) * kMost), from = i / kMost % (1 + kMost), to = i % kMost;
    if (from <= op.count && to < op.count)
      gains[t][from * kMost + to] = arguments.Gains(first + t)[from * op.count + to];
  }
#pragma unroll 1
  for (int done = 0; done < tokens; done += kInFlight) {
    Channel<kMost> channels[kInFlight];
#pragma unroll
    for (int i = 0, t = done; i < kInFlight; ++i, ++t) {
      if (live && t < tokens)
        channels[i].Load(op, updates + t * op.width, streams + t * token_size);
    }
    if (done == 0) __syncthreads();
#pragma unroll
    for (int i = 0, t = done; i < kInFlight; ++i, ++t) {
      if (threadIdx.x >= kSpan || t >= tokens) break;
      channels[i].Update(op, gains[t], live, streams + t * token_size,
                         copies + t * op.count * kSpan + threadIdx.x);
    }
  }
  if (kInFlight > 1) load_weights();
  __syncthreads();

  const int stream_terms = arguments.spans() * (op.mixes() + 1);
#pragma unroll 1
  for (int item = warp; octet < octets;) {
    const int row = octet * kWarpRows + Quad();
#pragma unroll 1
    for (int t = 0; t < tokens; ++t) {
      const Run run = LoadRun<true>(copies + (t * op.count + stream) * kSpan, kSpan, 0);
      float* own = terms + (t * op.count + stream) * stream_terms;
      float sums[kWarpRows] = {};
#pragma unroll
      for (int i = 0; i < kWarpRows * kRun; ++i) {
        sums[i % kWarpRows] = fmaf(weights[i % kWarpRows].values[i / kWarpRows],
                                   run.values[i / kWarpRows], sums[i % kWarpRows]);
      }
      const float sum = ReduceEight(sums);
      if (QuadLane() == 0 && row < op.mixes()) own[row] = sum;
      if (octet > 0) continue;
      const float squares = SumSpan(run, kRun, SquaresAround{0});
      if (Lane() == 0) own[op.mixes()] = squares;
    }
    if ((item += kWarps) >= op.count * octets) break;
    stream = item % op.count, octet = item / op.count;
    load_weights();
  }
}

constexpr int kInputWarps = 8;

// The grid is [token][eight spans]. One more warp makes the next update's gains.
template <int kMost>
__global__ void __launch_bounds__((kInputWarps + 1) * kWarpLanes)
    InputKernel(const __grid_constant__ StreamArguments arguments) {
  constexpr int kThreads = (kInputWarps + 1) * kWarpLanes, kInFlight = 6;
  FetchArguments<kInputWarps>(arguments);
  __shared__ float staged[kThreads * kInFlight], sums[kMost * (2 + kMost) + 1],
      logits[kMost * (2 + kMost)];
  const MixStreamsOp& op = arguments.op;
  const int64_t token = blockIdx.x;
  const int span = blockIdx.y * kInputWarps + Warp();
  const int row = threadIdx.x, mixes = op.mixes();
  const int all_terms = op.count * arguments.spans() * (mixes + 1);
  const int batch = kThreads * kInFlight / (mixes + 1) * (mixes + 1);
  const float* terms = arguments.Terms(token, 0, 0);
  if (row < mixes) PrefetchToL1(op.base + row);
  LetNextKernelStart();
  AwaitEarlierKernels();
  Run streams[kMost];
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (i < op.count && Warp() < kInputWarps)
      streams[i] = LoadRun(arguments.Stream(token, i), op.width, span);
  }
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < all_terms; first += batch) {
    const int count = min(batch, all_terms - first);
    float loaded[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      loaded[i] = terms[first + min(i * kThreads + row, count - 1)];
    if (first > 0) __syncthreads();
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) staged[i * kThreads + row] = loaded[i];
    __syncthreads();
    if (row > mixes) continue;
      // Adding a zero leaves a sum that started from zero as it is.
#pragma unroll 1
    for (int at = row; at < count;) {
      float next[16];
#pragma unroll
      for (int i = 0; i < 16; ++i, at += mixes + 1) next[i] = at < count ? staged[at] : 0;
#pragma unroll
      for (const float term : next) sum += term;
    }
    sums[row] = sum;
  }
  __syncthreads();
  if (row < mixes) {
    const RowStatistics statistics = {0, InverseStreamDeviation(op, sums[mixes])};
    logits[row] = MixLogit(op, row, sum, statistics.inverse_deviation);
    if (!statistics.finite() || !IsFinite(logits[row])) Raise(op.fault);
    if (row < op.count) logits[row] = InputGain(logits[row], op.epsilon);
  }
  __syncthreads();
  if (Warp() == kInputWarps) {
    if (blockIdx.y > 0 || op.last) return;
    float* gains = arguments.Gains(token);
    if (arguments.balances)
      return Balance<kMost>({op.count, op.sinkhorn_rounds, op.epsilon, gains}, logits + op.count);
    for (int i = Lane(); i < mixes - op.count; i += kWarpLanes) gains[i] = logits[op.count + i];
    return;
  }
  Run input = {};
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (i >= op.count) break;
    const float gain = logits[i];
#pragma unroll
    for (int c = 0; c < kRun; ++c)
      input.values[c] = fmaf(gain, streams[i].values[c], input.values[c]);
  }
  StoreRun(input, op.width, span, op.out + token * op.width);
}

}  // namespace

void LaunchMixStreams(Queue& queue, const MixStreamsOp& op, bool balances) {
  const int spans = DivideUp(op.width, kSpan);
  const int token_bytes = op.count * kSpan * sizeof(float);
  const size_t terms = size_t{1} * op.tokens * op.count * spans * (op.mixes() + 1);
  const StreamArguments arguments = {op,
                                     reinterpret_cast<float*>(queue.Scratch(terms * sizeof(float))),
                                     std::min({DivideUp(op.tokens * spans, queue.multiprocessors()),
                                               kTileTokens, kTileBytes / token_bytes}),
                                     balances};
  const bool few = op.count <= 4, tiled = few && arguments.tile_tokens > 1;
  queue.Launch(tiled ? UpdateKernel<4, 6>
               : few ? UpdateKernel<4, 1>
                     : UpdateKernel<kMaxStreams, 1>,
               dim3(DivideUp(op.tokens, arguments.tile_tokens), spans),
               UpdateWarps(tiled ? 6 : 1) * kWarpLanes, arguments.tile_tokens * token_bytes,
               arguments);
  queue.Launch(few ? InputKernel<4> : InputKernel<kMaxStreams>,
               dim3(op.tokens, DivideUp(spans, kInputWarps)), (kInputWarps + 1) * kWarpLanes, 0,
               arguments);
}

}  // namespace assay::cuda
