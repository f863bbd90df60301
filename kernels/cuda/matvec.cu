// Matrix products for a few tokens, bound by the speed of reading weights. One launch normalizes
// and rounds the input, multiplies it by several matrices and finishes their outputs.
//
// Any warp may compute any span's term. Only adding the terms has an order, so they wait in shared
// memory and one thread per row adds them.

#include <algorithm>

#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/span_terms.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kThreads = kWarps * kWarpLanes;
constexpr int kTermBytes = kStripRows * sizeof(float);  // Per unit.

// Each warp copies quantized units ahead into slots of its own. Loading them into registers is no
// substitute: a warp that needs one such load waits for all.
constexpr int kRingBytes = 72 << 10;
constexpr int FullRing(int unit_bytes) { return kRingBytes / (kWarps * unit_bytes); }

// A product and the blocks that share it.
struct Job {
  Product product;
  Family family;
  int unit_bytes;
  int slots;  // Per warp: a full ring, one where that does not fit, and none for floats.
  int first_block;
  int block_strips;
};

struct MatVecArguments {
  ProjectionInput input;
  Job jobs[kMaxMatVecProducts];
  int job_count;
};

// Offsets in shared memory, which starts with the slots.
struct Layout {
  size_t span_sums, inputs, terms;

  ASSAY_PORTABLE Layout(const Job& job, int columns)
      : span_sums(job.slots * kWarps * job.unit_bytes),
        inputs(span_sums + SpanSumBytes(columns)),
        terms(inputs + SpansOf(columns) * (job.family == Family::kFloat ? sizeof(FloatSpan)
                                                                        : sizeof(RoundedSpan))) {}
};

// A block's share of a job. The units of a second matrix are numbered on from those of the first.
struct Share {
  int spans, first_row, rows, first_units, units;
  const std::byte* weights[2];

  ASSAY_DEVICE Share(const Job& job, int columns, int member)
      : spans(SpansOf(columns)),
        first_row((blockIdx.x - job.first_block) * job.block_strips * kStripRows),
        rows(min(job.block_strips * kStripRows, job.product.first.matrix.rows - first_row)),
        first_units(DivideUp(rows, kStripRows) * spans),
        units(job.product.paired ? 2 * first_units : first_units) {
    const int64_t start =
        (FirstStripOf(job.product.first.matrix, member) + first_row / kStripRows) * spans;
    weights[0] = job.product.first.matrix.packed + start * job.unit_bytes;
    weights[1] = job.product.second.matrix.packed + (start - first_units) * job.unit_bytes;
  }

  ASSAY_DEVICE const std::byte* Unit(int unit, int unit_bytes) const {
    return (unit < first_units ? weights[0] : weights[1]) + unit * unit_bytes;
  }

  // Called by a whole warp. Past the last unit, the group of copies is empty.
  ASSAY_DEVICE void StartCopy(int unit, int unit_bytes, std::byte* slot) const {
    if (unit < units) {
      const auto* from = reinterpret_cast<const uint4*>(Unit(unit, unit_bytes)) + Lane();
      const int chunks = unit_bytes / sizeof(uint4);
#pragma unroll
      for (int i = 0; i < chunks; i += kWarpLanes) {
        if (i + Lane() < chunks)
          cuda::StartCopy(reinterpret_cast<uint4*>(slot) + Lane() + i, from + i);
      }
    }
    CommitCopies();
  }
};

ASSAY_DEVICE std::byte* SlotOf(int slot, int warp, int unit_bytes) {
  return DynamicShared() + (slot * kWarps + warp) * unit_bytes;
}

// Warps take the units in turn.
template <typename Block, typename Span>
ASSAY_DEVICE void ComputeTerms(const Job& job, int member, const Share& share, const Span* inputs,
                               float* terms) {
  constexpr int kUnitBytes = Quarter<Block>::kUnitBytes;
  const int warp = Warp();
  if (warp >= share.units) return;
  const int slots = job.slots;
  Codebooks<Block> books(
      warp < share.first_units ? job.product.first.matrix : job.product.second.matrix, member);
  const int span_step = kWarps % share.spans;
  int span = warp % share.spans;
  int slot = 0;
#pragma unroll 1
  for (int unit = warp; unit < share.units; unit += kWarps) {
    Quarter<Block> weights;
    if constexpr (Span::kFloat) {
      weights.Load(share.Unit(unit, kUnitBytes), Lane());
    } else {
      slots == 1 ? AwaitCopies<0>() : AwaitCopies<FullRing(kUnitBytes) - 1>();
      __syncwarp();
      weights.LoadCopy(SlotOf(slot, warp, kUnitBytes), Lane());
      __syncwarp();
      share.StartCopy(unit + slots * kWarps, kUnitBytes, SlotOf(slot, warp, kUnitBytes));
      slot = slot + 1 == slots ? 0 : slot + 1;
    }
    if (unit >= share.first_units && unit - kWarps < share.first_units)
      books = {job.product.second.matrix, member};
    const float term = inputs[span].Term(weights, books);
    if (QuadLane() == 3) terms[unit * kStripRows + Quad()] = term;
    span += span + span_step < share.spans ? span_step : span_step - share.spans;
  }
}

// Called by a whole block, once its terms are on their way.
template <typename Span>
ASSAY_DEVICE void FinishRows(const Product& product, const Share& share, const Span* inputs,
                             const float* terms) {
  const int token = blockIdx.y;
  const int row = min(static_cast<int>(threadIdx.x), share.rows - 1);
  const OutputRow output(product, share.first_row + row);
  const float old = threadIdx.x == row ? output.Old(token) : 0;
  __syncthreads();
  if (threadIdx.x != row) return;
  const float* first_terms = terms + row / kStripRows * share.spans * kStripRows + row % kStripRows;
  const float* second_terms = first_terms + (share.units - share.first_units) * kStripRows;
  float first_sum = 0, second_sum = 0;
#pragma unroll 8
  for (int span = 0; span < share.spans; ++span) {
    first_sum = AddTerm(first_sum, first_terms[span * kStripRows], inputs[span].TermStep());
    second_sum = AddTerm(second_sum, second_terms[span * kStripRows], inputs[span].TermStep());
  }
  output.Store(token, old, first_sum, second_sum);
}

// Quantized types leave half of the registers to attention, so that the two can overlap.
template <typename Span>
__global__ void __launch_bounds__(kThreads, Span::kFloat ? 1 : 2)
    MatVecKernel(const __grid_constant__ MatVecArguments arguments) {
  int index = 0;
  while (index + 1 < arguments.job_count && blockIdx.x >= arguments.jobs[index + 1].first_block) {
    ++index;
  }
  const Job& job = arguments.jobs[index];
  const ProjectionInput& input = arguments.input;
  const bool is_chosen = input.routes.members != nullptr;
  if (is_chosen) AwaitEarlierKernels();
  const int member = input.MemberOf(blockIdx.y);
  if (member < 0 || member >= job.product.first.matrix.members) return AwaitEarlierKernels();
  const Share share(job, input.columns, member);

  // Weights that the last kernel does not choose start to load while it still runs.
  if (input.norm.weight != nullptr && blockIdx.x == 0) {
    PrefetchToL2(input.norm.weight, input.columns / 4 * sizeof(float4));
  }
  if (Span::kFloat) PrefetchToL2(share.weights[0], min(share.first_units, kWarps) * job.unit_bytes);
#pragma unroll 1
  for (int slot = 0, warp = Warp(); slot < job.slots; ++slot) {
    share.StartCopy(warp + slot * kWarps, job.unit_bytes, SlotOf(slot, warp, job.unit_bytes));
  }
  AwaitEarlierKernels();
  LetNextKernelStart();

  const Layout layout(job, input.columns);
  auto* inputs = reinterpret_cast<Span*>(DynamicShared() + layout.inputs);
  auto* terms = reinterpret_cast<float*>(DynamicShared() + layout.terms);
  ForEachSpan<!Span::kFloat>(
      input, blockIdx.y, DynamicShared() + layout.span_sums,
      [&](int span, const Run& run) { inputs[span].Store(run, job.family, input.fault); });
  __syncthreads();

  ProductBlocks::Visit(job.product.first.matrix.type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    if constexpr (Quarter<Block>::kFloat == Span::kFloat) {
      ComputeTerms<Block>(job, member, share, inputs, terms);
    }
  });
  FinishRows(job.product, share, inputs, terms);
}

int MatricesOf(const Product& product) { return product.paired ? 2 : 1; }

size_t WeightBytes(const Product& product) {
  return PackedBytes(product.first.matrix) / product.first.matrix.members * MatricesOf(product);
}

size_t StripTermBytes(const Product& product) {
  return MatricesOf(product) * SpansOf(product.first.matrix.columns) * kTermBytes;
}

size_t SharedBytes(const Job& job) {
  return Layout(job, job.product.first.matrix.columns).terms +
         job.block_strips * StripTermBytes(job.product);
}

Job SmallestJob(const Product& product) {
  const TensorType type = product.first.matrix.type;
  const Family family = FormOf(type).family;
  const auto unit_bytes = static_cast<int>(PackedBytes({type, kStripRows, kSpan}));
  return {product, family, unit_bytes, family == Family::kFloat ? 0 : 1, 0, 1};
}

// Gives the product to about `blocks` blocks, or to several times that if they lack the room.
Job PlanJob(const Product& product, int blocks, size_t shared_limit) {
  constexpr size_t kMostTermBytes = 24 << 10;
  Job job = SmallestJob(product);
  const size_t room = std::min(shared_limit - SharedBytes(job), kMostTermBytes);
  const int most = std::min<int>(1 + room / StripTermBytes(product), kThreads / kStripRows);
  const int strips = DivideUp(product.first.matrix.rows, kStripRows);
  job.block_strips = DivideUp(strips, blocks * DivideUp(strips, blocks * most));

  Job deeper = job;
  deeper.slots *= FullRing(job.unit_bytes);
  return SharedBytes(deeper) <= shared_limit ? deeper : job;
}

}  // namespace

bool FitsMatVec(const Queue& queue, const ProjectionInput& input, const Product& product) {
  // Each token reads the weights again, from the L2 cache at best.
  constexpr int kMaxTokens = 4;
  // Routes seldom meet at a member until there are about as many of them.
  const bool few =
      input.tokens <= kMaxTokens || input.output_rows() <= product.first.matrix.members;
  return few && SharedBytes(SmallestJob(product)) <= queue.shared_limit();
}

void LaunchMatVec(Queue& queue, const ProjectionInput& input, std::span<const Product> products) {
  size_t all_bytes = 0;
  for (const Product& product : products) all_bytes += WeightBytes(product);
  if (input.routes.slots > 0) all_bytes *= input.output_rows();

  MatVecArguments arguments = {.input = input};
  int blocks = 0;
  size_t shared_bytes = 0;
  for (const Product& product : products) {
    // A block for each multiprocessor, with equal bytes.
    const int share = std::max<int>(1, queue.multiprocessors() * WeightBytes(product) / all_bytes);
    Job& job = arguments.jobs[arguments.job_count++] =
        PlanJob(product, share, queue.shared_limit());
    job.first_block = blocks;
    blocks += DivideUp(product.first.matrix.rows, job.block_strips * kStripRows);
    shared_bytes = std::max(shared_bytes, SharedBytes(job));
  }
  const bool is_float = arguments.jobs[0].family == Family::kFloat;
  queue.Launch(is_float ? MatVecKernel<FloatSpan> : MatVecKernel<RoundedSpan>,
               dim3(blocks, input.output_rows()), kThreads, shared_bytes, arguments);
}

}  // namespace assay::cuda
