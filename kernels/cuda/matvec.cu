// Matrix products for a few tokens, bound by the speed of reading weights. One launch normalizes
// and rounds the input, multiplies it by several matrices and finishes their outputs.
//
// Any warp may compute any span's term. Only adding the terms has an order, so they wait in shared
// memory and one thread per row adds them.

#include <algorithm>

#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/span_terms.cuh"
#include "kernels/cuda/unit_ring.cuh"

namespace assay::cuda {
namespace {

constexpr int kThreads = kRingWarps * kWarpLanes;
// Shared memory. Two blocks on one multiprocessor would leave another idle, so none is small.
constexpr int kWantedBytes = 96 << 10;
constexpr int kLeastBytes = 72 << 10;
// A block lets the next kernel start so many bytes of weights before its end.
constexpr int kLeadBytes = 56 << 10;
constexpr int kTermBytes = kStripRows * sizeof(float);  // Per unit and token.

// A product and the blocks that share it. After the ring, their shared memory has the room of
// ForEachSpan(), the inputs as [tokens][spans], and the terms as [tokens][units][8].
struct Job {
  Family family;
  int block_strips;
  int unit_bytes, slots;
  int lead_units;
  int64_t member_bytes;
  int span_sums_at, inputs_at, terms_at, shared_bytes;
  Product product;
};

struct MatVecArguments {
  int first_blocks[kMaxLaunchProducts + 1];  // Of each job, and then past the end.
  bool members_are_fresh;                    // The kernel before may still be choosing them.
  int tokens;                                // Of each block. A route has blocks of its own.
  int spans, span_step;
  uint8_t first_spans[kRingWarps];  // Of each warp's units, which then lie span_step apart.
  int token_stride, slot_stride;    // Between rows of the input.
  ProjectionInput input;
  Job jobs[kMaxLaunchProducts];
};

// A block's share of a job.
struct Share {
  int member = 0;
  int output_row, tokens, spans, first_row, rows;
  int first_span, span_step;
  int last_units;  // From here on, the next kernel may start.
  Units units;

  ASSAY_DEVICE Share(const MatVecArguments& arguments, const Job& job, int block, int warp)
      : output_row(blockIdx.z * gridDim.y + blockIdx.y),
        tokens(arguments.tokens),
        spans(arguments.spans),
        first_row(block * job.block_strips * kStripRows),
        rows(min(job.block_strips * kStripRows, job.product.first.matrix.rows - first_row)),
        first_span(arguments.first_spans[warp]),
        span_step(arguments.span_step) {
    const int64_t start = int64_t{block} * job.block_strips * spans;
    const int count = (rows + kStripRows - 1U) / kStripRows * spans;
    units = {{job.product.first.matrix.packed + start * job.unit_bytes,
              job.product.second.matrix.packed + (start - count) * job.unit_bytes},
             count,
             job.product.paired ? 2 * count : count};
    last_units = units.count - job.lead_units;
  }

  ASSAY_DEVICE void TakeMember(const Job& job, int number) {
    member = number;
    for (const std::byte*& base : units.bases) base += member * job.member_bytes;
  }
};

// Warps take the units in turn.
template <typename Block, bool kOneToken, typename Span>
ASSAY_DEVICE void ComputeTerms(const Job& job, const Share& share, int warp, UnitRing& ring,
                               const Span* inputs, float* terms) {
  constexpr int kUnitBytes = Quarter<Block>::kUnitBytes;
  const Units& units = share.units;
  const Product& product = job.product;
  Codebooks<Block> books(warp < units.first_count ? product.first.matrix : product.second.matrix,
                         share.member);
  const bool copied = !Span::kFloat || job.slots > 0;
  const int lane = 4 * OwnRow() + OwnQuarter();
  int span = share.first_span;
  auto input = inputs[span].template OwnPart<Block>();
  terms += warp * kStripRows + OwnRow();
#pragma unroll 1
  for (int unit = warp; unit < units.count; unit += kRingWarps, terms += kRingWarps * kStripRows) {
    if (unit >= units.first_count && unit - kRingWarps < units.first_count)
      books = {product.second.matrix, share.member};
    if (unit >= share.last_units) LetNextKernelStart();
    const std::byte* bytes = copied ? ring.Await<kUnitBytes>() : units.At(unit, kUnitBytes);
    Quarter<Block> weights;
    // Floats would not fit the registers beside the loop over tokens.
    if (!Span::kFloat) weights.LoadCopy(bytes, lane);
#pragma unroll 1
    for (int token = 0; token < (kOneToken ? 1 : share.tokens); ++token) {
      if (Span::kFloat) weights.LoadCopy(bytes, lane);
      if (!kOneToken) input = inputs[token * share.spans + span].template OwnPart<Block>();
      const float term = input.Term(weights, books);
      if (OwnQuarter() == 3) terms[token * units.count * kStripRows] = term;
    }
    if (copied) ring.Release(units, unit, kUnitBytes);
    if (share.span_step == 0) continue;
    span += span + share.span_step < share.spans ? share.span_step : share.span_step - share.spans;
    if (kOneToken) input = inputs[span].template OwnPart<Block>();
  }
}

// Called by a whole block, once its terms are on their way. A thread takes a row of a token.
template <bool kOneToken, typename Span>
ASSAY_DEVICE void FinishRows(const Product& product, const Share& share, const Span* inputs,
                             const float* terms) {
  const int token = kOneToken ? 0 : threadIdx.x / share.rows;
  const int row =
      kOneToken ? min(static_cast<int>(threadIdx.x), share.rows - 1) : threadIdx.x % share.rows;
  const bool live = threadIdx.x < share.rows * share.tokens;
  const OutputRow output(product, share.first_row + row);
  const int to[1] = {live ? share.output_row + token : -1};
  const auto old = output.Old(to);
  const float* first_terms =
      terms + (token * share.units.count + row / kStripRows * share.spans) * kStripRows +
      row % kStripRows;
  const float* second_terms =
      first_terms + (share.units.count - share.units.first_count) * kStripRows;
  inputs += token * share.spans;
  __syncthreads();
  if (!live) return;
  float first[1] = {}, second[1] = {};
#pragma unroll 8
  for (int span = 0; span < share.spans; ++span) {
    first[0] = AddTerm(first[0], first_terms[span * kStripRows], inputs[span].TermStep());
    second[0] = AddTerm(second[0], second_terms[span * kStripRows], inputs[span].TermStep());
  }
  output.Store(to, old, first, second);
}

template <typename Span, bool kOneToken>
ASSAY_DEVICE void Multiply(const MatVecArguments& arguments, const float* row, const Job& job,
                           const Share& share, int warp, UnitRing& ring) {
  const ProjectionInput& input = arguments.input;
  auto* inputs = reinterpret_cast<Span*>(DynamicShared() + job.inputs_at);
  auto* terms = reinterpret_cast<float*>(DynamicShared() + job.terms_at);
#pragma unroll 1
  for (int token = 0; token < (kOneToken ? 1 : share.tokens);
       ++token, row += arguments.token_stride) {
    ForEachSpan<!Span::kFloat>(
        input, row, DynamicShared() + job.span_sums_at, [&](int span, const Run& run) {
          inputs[token * share.spans + span].Store(run, job.family, input.fault);
        });
    __syncthreads();
  }

  if (warp < share.units.count) {
    ProductBlocks::Visit(job.product.first.matrix.type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (Quarter<Block>::kFloat == Span::kFloat)
        ComputeTerms<Block, kOneToken>(job, share, warp, ring, inputs, terms);
    });
  }
  FinishRows<kOneToken>(job.product, share, inputs, terms);
}

// The grid is [block][slot][token], or only [block] without routes. A block leaves half of the
// registers to the kernels before and after it, so that they can overlap.
template <bool kOneToken>
__global__ void __launch_bounds__(kThreads, kOneToken ? 2 : 1)
    MatVecKernel(const __grid_constant__ MatVecArguments arguments) {
  FetchArguments<kRingWarps>(arguments);
  int index = 0;
  while (blockIdx.x >= arguments.first_blocks[index + 1]) ++index;
  const Job& job = arguments.jobs[index];
  const ProjectionInput& input = arguments.input;
  if (input.norm.weight != nullptr && blockIdx.x == 0) {
    PrefetchToL2(input.norm.weight, input.columns / 4 * sizeof(float4));
  }
  const int warp = Warp();
  Share share(arguments, job, blockIdx.x - arguments.first_blocks[index], warp);
  UnitRing ring(job.slots, job.unit_bytes, warp);
  const float* row = input.values + int64_t{blockIdx.z} * arguments.token_stride +
                     blockIdx.y * arguments.slot_stride;
  if (arguments.members_are_fresh) AwaitEarlierKernels();
  const int member =
      input.routes.members != nullptr ? input.routes.members[share.output_row] : blockIdx.y;
  if (member < 0 || member >= job.product.first.matrix.members) return AwaitEarlierKernels();
  share.TakeMember(job, member);
  if (arguments.members_are_fresh) {
    ring.FillAll(share.units, job.unit_bytes, warp);
  } else {
    ring.FillWhileWaiting(share.units, job.unit_bytes, warp);
  }
  if (share.last_units <= 0) LetNextKernelStart();
  if (job.family == Family::kFloat) {
    Multiply<FloatSpan, kOneToken>(arguments, row, job, share, warp, ring);
  } else {
    Multiply<RoundedSpan, kOneToken>(arguments, row, job, share, warp, ring);
  }
}

int BlockTokens(const ProjectionInput& input) { return input.routes.slots > 0 ? 1 : input.tokens; }

int StripsOf(const Job& job) { return DivideUp(job.product.first.matrix.rows, kStripRows); }

int StripUnits(const Job& job) {
  return (job.product.paired ? 2 : 1) * SpansOf(job.product.first.matrix.columns);
}

void LayOut(Job& job, int tokens, int slots) {
  const int columns = job.product.first.matrix.columns;
  const int span_bytes = job.family == Family::kFloat ? sizeof(FloatSpan) : sizeof(RoundedSpan);
  job.slots = slots;
  job.lead_units = kLeadBytes / job.unit_bytes;
  job.span_sums_at = UnitRing::Bytes(slots, job.unit_bytes);
  job.inputs_at = job.span_sums_at + SpanSumBytes(columns);
  job.terms_at = job.inputs_at + tokens * SpansOf(columns) * span_bytes;
  job.shared_bytes = job.terms_at + tokens * job.block_strips * StripUnits(job) * kTermBytes;
}

// Floats can do without a ring.
Job SmallestJob(const Product& product, int tokens) {
  const Matrix& matrix = product.first.matrix;
  Job job = {
      .family = FormOf(matrix.type).family,
      .block_strips = 1,
      .unit_bytes = static_cast<int>(PackedBytes({matrix.type, kStripRows, kSpan})),
      .member_bytes = static_cast<int64_t>(PackedBytes({matrix.type, matrix.rows, matrix.columns})),
      .product = product};
  LayOut(job, tokens, job.family == Family::kFloat ? 0 : 1);
  return job;
}

// Gives the jobs at most `blocks` blocks, if it can, with the fewest bytes for the busiest.
void ShareOut(std::span<Job> jobs, int blocks) {
  const auto bytes = [](const Job& job, int64_t strips) {
    return strips * StripUnits(job) * job.unit_bytes;
  };
  int64_t all_bytes = 0;
  for (const Job& job : jobs) all_bytes += bytes(job, StripsOf(job));
  for (int64_t most = all_bytes / blocks;;) {
    int used = 0;
    int64_t next = INT64_MAX;
    for (Job& job : jobs) {
      job.block_strips = std::clamp<int64_t>(most / bytes(job, 1), 1, StripsOf(job));
      used += DivideUp(StripsOf(job), job.block_strips);
      if (job.block_strips < StripsOf(job)) next = std::min(next, bytes(job, job.block_strips + 1));
    }
    if (used <= blocks || next == INT64_MAX) return;
    most = next;
  }
}

// Blocks that lack the room for their terms become several waves. The ring takes what is left.
void FitShared(Job& job, int tokens, int shared_limit, int wanted_bytes) {
  constexpr int kMostTermBytes = 32 << 10;
  const Job smallest = SmallestJob(job.product, tokens);
  const int room =
      std::min(shared_limit - smallest.shared_bytes, kMostTermBytes * DivideUp(tokens, 2));
  const int most =
      std::min(1 + room / (tokens * StripUnits(job) * kTermBytes), kThreads / kStripRows / tokens);
  job.block_strips = DivideUp(job.block_strips, DivideUp(job.block_strips, most));
  const int needed =
      std::min(DivideUp(job.block_strips * StripUnits(job), kRingWarps), UnitRing::kMaxSlots);
  LayOut(job, tokens, needed);
  while (job.shared_bytes > (job.slots > 1 ? wanted_bytes : shared_limit))
    LayOut(job, tokens, job.slots - 1);
}

}  // namespace

bool FitsMatVec(const Queue& queue, const ProjectionInput& input, const Product& product) {
  constexpr int kMaxTokens = 4;
  // Routes seldom meet at a member until there are about as many of them.
  const bool few =
      input.tokens <= kMaxTokens || input.output_rows() <= product.first.matrix.members;
  return few && SmallestJob(product, BlockTokens(input)).shared_bytes <= queue.shared_limit();
}

void LaunchMatVec(Queue& queue, const ProjectionInput& input, std::span<const Product> products) {
  const int tokens = BlockTokens(input), routes = input.output_rows() / tokens;
  const int slots = std::max(input.routes.slots, 1), spans = SpansOf(input.columns);
  MatVecArguments arguments = {
      .members_are_fresh = input.routes.members != nullptr && !queue.settled(),
      .tokens = tokens,
      .spans = spans,
      .span_step = kRingWarps % spans,
      .token_stride = static_cast<int>(input.Row(slots) - input.values),
      .slot_stride = static_cast<int>(input.Row(1) - input.values),
      .input = input};
  for (int warp = 0; warp < kRingWarps; ++warp) arguments.first_spans[warp] = warp % spans;
  const std::span jobs(arguments.jobs, products.size());
  std::ranges::transform(products, jobs.begin(),
                         [&](const Product& p) { return SmallestJob(p, tokens); });
  ShareOut(jobs, std::max(1, queue.multiprocessors() / routes));
  const int limit = queue.shared_limit();
  const int wanted_bytes = tokens > 1 ? limit : std::min(limit, kWantedBytes);
  int shared_bytes = std::min(limit, kLeastBytes);
  for (size_t i = 0; i < jobs.size(); ++i) {
    FitShared(jobs[i], tokens, limit, wanted_bytes);
    arguments.first_blocks[i + 1] =
        arguments.first_blocks[i] + DivideUp(StripsOf(jobs[i]), jobs[i].block_strips);
    shared_bytes = std::max(shared_bytes, jobs[i].shared_bytes);
  }
  queue.Launch(tokens == 1 ? MatVecKernel<true> : MatVecKernel<false>,
               dim3(arguments.first_blocks[jobs.size()], slots, routes / slots), kThreads,
               shared_bytes, arguments);
  queue.MarkSettled();
}

}  // namespace assay::cuda
