// Matrix products for a few tokens, bound by the speed of reading weights. One launch normalizes
// and rounds the input, multiplies it by up to three matrices and finishes their outputs.
//
// Any warp may compute any span's term. Only adding the terms has an order, so they wait in shared
// memory and one thread per row adds them.

#include <algorithm>

#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kPrefetchBytes = 64 << 10;
constexpr int kTermBytes = kStripRows * sizeof(float);  // Per unit.

// One span of the input. The quarter comes last because the lanes of a quad read side by side.
template <typename Block, bool kFloat = Quarter<Block>::kFloat>
struct InputSpan {
  using Q = Quarter<Block>;

  uint4 bytes[4][4];                  // [16 values][quarter]
  alignas(16) int sums[4][Q::kSubs];  // [quarter][sub-block]
  alignas(16) float steps[kSpan / Q::kGroupSize];

  ASSAY_DEVICE void Store(const Run& run, const Fault& fault) {
    constexpr int kSubLanes = kQuarter / Q::kSubs / kRun;
    const int lane = Lane();
    const RoundedRun rounded = RoundRun<Q::kGroupSize>(run, fault);
    reinterpret_cast<uint2*>(&bytes[lane % 8 / 2][lane / 8])[lane % 2] = rounded.bytes;
    const int sum = ReduceSum<kSubLanes>(rounded.sum);
    if (lane % kSubLanes == 0) sums[lane / 8][lane % 8 / kSubLanes] = sum;
    if (lane * kRun % Q::kGroupSize == 0) steps[lane * kRun / Q::kGroupSize] = rounded.step;
  }

  ASSAY_DEVICE float TermStep() const { return Q::kSuper ? steps[0] : 1; }
};

template <typename Block>
struct InputSpan<Block, true> {
  float4 values[kQuarter / 4][4];  // [4 values][quarter]

  ASSAY_DEVICE void Store(const Run& run, const Fault& /*fault*/) {
    const float* x = run.values;
    values[Lane() % 8 * 2][Lane() / 8] = {x[0], x[1], x[2], x[3]};
    values[Lane() % 8 * 2 + 1][Lane() / 8] = {x[4], x[5], x[6], x[7]};
  }

  ASSAY_DEVICE float TermStep() const { return 1; }
};

// Hands a term, from zero, through the lanes of a quad in turn. The last lane has the result.
template <typename Extend>
ASSAY_DEVICE float ChainThroughQuad(Extend extend) {
  float term = extend(0.0F);
#pragma unroll
  for (int turn = 1; turn < 4; ++turn) term = extend(__shfl_up_sync(kAllLanes, term, 1));
  return term;
}

template <typename Block>
ASSAY_DEVICE float FloatTerm(const Quarter<Block>& weights, const InputSpan<Block>& input) {
  float chain = 0;
#pragma unroll
  for (int i = 0; i < kQuarter; i += 4) {
    const float4 x = input.values[i / 4][QuadLane()];
    chain = fmaf(weights.Value(i), x.x, chain);
    chain = fmaf(weights.Value(i + 1), x.y, chain);
    chain = fmaf(weights.Value(i + 2), x.z, chain);
    chain = fmaf(weights.Value(i + 3), x.w, chain);
  }
  return ChainThroughQuad([&](float term) { return term + chain; });
}

template <typename Block>
ASSAY_DEVICE float QuantizedTerm(const Quarter<Block>& weights, const InputSpan<Block>& input) {
  using Q = Quarter<Block>;
  const int quarter = QuadLane();
  int sums[Q::kSubs], dots[Q::kSubs];
#pragma unroll
  for (int sub = 0; sub < Q::kSubs; ++sub) {
    sums[sub] = input.sums[quarter][sub];
    dots[sub] = -Q::kZero * sums[sub];
  }
#pragma unroll
  for (int word = 0; word < Q::kLevelWords; word += 4) {
    const uint4 x = input.bytes[word / 4][quarter];
    int& dot = dots[word * Q::kSubs / Q::kLevelWords];
    dot = Dot4(weights.Levels(word), x.x, dot);
    dot = Dot4(weights.Levels(word + 1), x.y, dot);
    dot = Dot4(weights.Levels(word + 2), x.z, dot);
    dot = Dot4(weights.Levels(word + 3), x.w, dot);
  }

  if constexpr (Q::kSuper) {
    int dot = 0, min_dot = 0;
#pragma unroll
    for (int sub = 0; sub < Q::kSubs; ++sub) {
      dot += weights.Scale(sub) * dots[sub];
      min_dot += weights.Min(sub) * sums[sub];
    }
    if constexpr (Q::kHasMin) min_dot = ReduceSum<4>(min_dot);
    const uint32_t header = weights.Header();
    return SuperBlockTerm<Q::kHasMin>(Q::D(header, 0), ReduceSum<4>(dot), HalfOf(header, 1),
                                      min_dot);
  } else {
    const float steps[2] = {input.steps[2 * quarter], input.steps[2 * quarter + 1]};
    return ChainThroughQuad([&](float term) {
#pragma unroll
      for (int sub = 0; sub < Q::kSubs; ++sub) {
        const float step = steps[2 * sub / Q::kSubs];
        term = AddSmallBlock(term, Q::D(weights.PairOfD(sub), sub), dots[sub], step);
        if constexpr (Q::kHasMin) {
          term = AddSmallBlockMin(term, HalfOf(weights.PairOfMins(sub), sub), sums[sub], step);
        }
      }
      return term;
    });
  }
}

// A product and the blocks that share it.
struct Job {
  Product product;
  int first_block;
  int block_strips;
};

struct MatVecArguments {
  ProjectionInput input;
  Job jobs[kMaxMatVecProducts];
  int job_count;
};

// Shared memory is the span sums, the input spans, then the terms.
template <typename Block>
ASSAY_PORTABLE size_t TermsOffset(int columns) {
  return SpanSumBytes(columns) + SpansOf(columns) * sizeof(InputSpan<Block>);
}

template <typename Block>
ASSAY_DEVICE void MultiplyStrips(const MatVecArguments& arguments, const Job& job) {
  using Q = Quarter<Block>;
  // Units that each lane keeps in flight, within its share of registers.
  constexpr int kDepth = std::clamp((Q::kFloat ? 64 : 18) / Q::kWords, 1, 8);

  const ProjectionInput& input = arguments.input;
  const Product& product = job.product;
  const int token = blockIdx.y;
  const int spans = SpansOf(input.columns);
  const int first_strip = (blockIdx.x - job.first_block) * job.block_strips;
  const int rows =
      min(job.block_strips * kStripRows, product.first.matrix.rows - first_strip * kStripRows);
  // The second matrix's units are numbered on from the first's.
  const int first_units = DivideUp(rows, kStripRows) * spans;
  const int units = product.paired ? 2 * first_units : first_units;
  const std::byte* first_weights = StripOf<Block>(product.first.matrix, first_strip);
  const std::byte* second_weights =
      StripOf<Block>(product.second.matrix, first_strip) - first_units * Q::kUnitBytes;
  const auto load = [&](Q& weights, int unit) {
    if (unit >= units) return;
    weights.Load((unit < first_units ? first_weights : second_weights) + unit * Q::kUnitBytes,
                 Lane());
  };

  // Weights do not depend on the last kernel, so they start to load while it still runs.
  const int warp = Warp();
  Q weights[kDepth];
#pragma unroll
  for (int d = 0; d < kDepth; ++d) load(weights[d], warp + d * kWarps);
  constexpr int kLoadedBytes = kDepth * kWarps * Q::kUnitBytes;
  PrefetchToL2(first_weights + kLoadedBytes,
               min(first_units * Q::kUnitBytes - kLoadedBytes, kPrefetchBytes));
  if (input.norm.weight != nullptr && blockIdx.x == 0) {
    PrefetchToL2(input.norm.weight, input.columns / 4 * sizeof(float4));
  }
  AwaitEarlierKernels();

  std::byte* shared = DynamicShared();
  auto* inputs = reinterpret_cast<InputSpan<Block>*>(shared + SpanSumBytes(input.columns));
  auto* terms = reinterpret_cast<float*>(shared + TermsOffset<Block>(input.columns));
  ForEachSpan<!Q::kFloat>(input, token, shared,
                          [&](int span, const Run& run) { inputs[span].Store(run, input.fault); });
  __syncthreads();

  int span = warp % spans;
  const int span_step = kWarps % spans;
#pragma unroll 1
  for (int first = warp; first < units; first += kDepth * kWarps) {
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      const int unit = first + d * kWarps;
      if (unit >= units) break;
      float term;
      if constexpr (Q::kFloat) {
        term = FloatTerm(weights[d], inputs[span]);
      } else {
        term = QuantizedTerm(weights[d], inputs[span]);
      }
      load(weights[d], unit + kDepth * kWarps);
      if (QuadLane() == 3) terms[unit * kStripRows + Quad()] = term;
      span += span + span_step < spans ? span_step : span_step - spans;
    }
  }

  const int row = min(static_cast<int>(threadIdx.x), rows - 1);
  const OutputRow output(product, first_strip * kStripRows + row);
  const float old = threadIdx.x == row ? output.Old(token) : 0;
  __syncthreads();
  if (threadIdx.x != row) return;
  const float* first_terms = terms + row / kStripRows * spans * kStripRows + row % kStripRows;
  const float* second_terms = first_terms + (units - first_units) * kStripRows;
  float first_sum = 0, second_sum = 0;
#pragma unroll 8
  for (int s = 0; s < spans; ++s) {
    first_sum = AddTerm(first_sum, first_terms[s * kStripRows], inputs[s].TermStep());
    second_sum = AddTerm(second_sum, second_terms[s * kStripRows], inputs[s].TermStep());
  }
  output.Store(token, old, first_sum, second_sum);
}

// Quantized types leave half of the registers to the next kernel, so that it can start loading.
template <bool kFloat>
__global__ void __launch_bounds__(kThreads, kFloat ? 1 : 2)
    MatVecKernel(const __grid_constant__ MatVecArguments arguments) {
  LetNextKernelStart();
  int index = 0;
  while (index + 1 < arguments.job_count && blockIdx.x >= arguments.jobs[index + 1].first_block) {
    ++index;
  }
  const Job& job = arguments.jobs[index];
  WeightBlocks::Visit(job.product.first.matrix.type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    if constexpr (Quarter<Block>::kFloat == kFloat) MultiplyStrips<Block>(arguments, job);
  });
}

size_t SharedBytes(TensorType type, int columns, int strips) {
  size_t offset = 0;
  WeightBlocks::Visit(
      type, [&](auto tag) { offset = TermsOffset<typename decltype(tag)::Block>(columns); });
  return offset + static_cast<size_t>(strips) * SpansOf(columns) * kTermBytes;
}

size_t WeightBytes(const Product& product) {
  return PackedBytes(product.first.matrix) * (product.paired ? 2 : 1);
}

}  // namespace

bool FitsMatVec(const Queue& queue, const ProjectionInput& input, TensorType type) {
  // Each token reads the weights again, from the L2 cache at best.
  constexpr int kMaxTokens = 4;
  return input.tokens <= kMaxTokens && SharedBytes(type, input.columns, 2) <= queue.shared_limit();
}

void LaunchMatVec(Queue& queue, const ProjectionInput& input, std::span<const Product> products) {
  size_t all_bytes = 0;
  for (const Product& product : products) all_bytes += WeightBytes(product);

  MatVecArguments arguments = {.input = input};
  int blocks = 0;
  size_t shared_bytes = 0;
  for (const Product& product : products) {
    const Matrix& matrix = product.first.matrix;
    const int strips = DivideUp(matrix.rows, kStripRows);
    const int matrices = product.paired ? 2 : 1;
    // One block per multiprocessor with equal bytes, unless threads or shared memory run out.
    const int share = std::max<int>(1, queue.multiprocessors() * WeightBytes(product) / all_bytes);
    const size_t room = std::min<size_t>(
        queue.shared_limit() - SharedBytes(matrix.type, input.columns, 0), 40 << 10);
    const int most = std::clamp<int>(room / (matrices * SpansOf(input.columns) * kTermBytes), 1,
                                     kThreads / kStripRows);
    const int rounds = DivideUp(strips, share * most);
    const int block_strips = DivideUp(strips, share * rounds);
    arguments.jobs[arguments.job_count++] = {product, blocks, block_strips};
    blocks += DivideUp(strips, block_strips);
    shared_bytes =
        std::max(shared_bytes, SharedBytes(matrix.type, input.columns, matrices * block_strips));
  }
  const bool is_float = FormOf(products.front().first.matrix.type).family == Family::kFloat;
  queue.Launch(is_float ? MatVecKernel<true> : MatVecKernel<false>, dim3(blocks, input.tokens),
               kThreads, shared_bytes, arguments);
}

}  // namespace assay::cuda
