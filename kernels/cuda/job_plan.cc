#include "kernels/cuda/job_plan.h"

#include <algorithm>

#include "kernels/arithmetic/product.h"
#include "kernels/blocks/block_types.h"

namespace assay::cuda {
namespace {

// Of shared memory: what the kernel declares itself, and what a block takes if it can. That leaves
// room for a small kernel, but not for a second block, which would leave a multiprocessor idle.
constexpr int kStaticBytes = 2 << 10;
constexpr int kWantedBytes = 200 << 10;
constexpr int kMostPageBytes = 10752;
// Enough to cover the memory's latency on an H100.
constexpr int kBytesInFlight = 52 << 10;
constexpr int kIdleBytesInFlight = 30 << 10;
// A page holds at least one unit of any quantized type.
constexpr int kLeastPageBytes = 2304;

int SpansOf(const Job& job) { return DivideUp(job.product.first.matrix.columns, kSpan); }
int StripsOf(const Job& job) { return DivideUp(job.product.first.matrix.rows, kStripRows); }
int StripUnits(const Job& job) { return (job.product.paired ? 2 : 1) * SpansOf(job); }

void LayOut(Job& job, int tokens) {
  const int span_bytes = job.family == Family::kFloat ? kFloatSpanBytes : kRoundedSpanBytes;
  job.inputs_at = SpanSumBytes(job.product.first.matrix.columns);
  job.terms_at = job.inputs_at + tokens * SpansOf(job) * span_bytes;
  job.end_at = job.terms_at + tokens * job.task_strips * StripUnits(job) * kTermBytes;
}

Job SmallestJob(const Product& product, int tokens) {
  const Matrix& matrix = product.first.matrix;
  Job job = {
      .family = FormOf(matrix.type).family,
      .task_strips = 1,
      .unit_bytes = static_cast<int>(PackedBytes({matrix.type, kStripRows, kSpan})),
      .member_bytes = static_cast<int64_t>(PackedBytes({matrix.type, matrix.rows, matrix.columns})),
      .product = product};
  LayOut(job, tokens);
  return job;
}

int Limit(const Queue& queue) { return static_cast<int>(queue.shared_limit()) - kStaticBytes; }

// What is left beside a job and the smallest ring. Floats can do without one of their own.
int SpareBytes(const Queue& queue, const Job& job) {
  const int ring = queue.has_bulk_copies()        ? kRingPages * kLeastPageBytes
                   : job.family == Family::kFloat ? 0
                                                  : kTeamWarps * job.unit_bytes;
  return Limit(queue) - job.end_at - ring;
}

// Gives the jobs at most `tasks` tasks, if it can, with the fewest bytes for the largest.
void ShareOut(std::span<Job> jobs, int tasks) {
  const auto bytes = [](const Job& job, int64_t strips) {
    return strips * StripUnits(job) * job.unit_bytes;
  };
  int64_t all_bytes = 0;
  for (const Job& job : jobs) all_bytes += bytes(job, StripsOf(job));
  for (int64_t most = all_bytes / tasks;;) {
    int used = 0;
    int64_t next = INT64_MAX;
    for (Job& job : jobs) {
      job.task_strips =
          static_cast<int>(std::clamp<int64_t>(most / bytes(job, 1), 1, StripsOf(job)));
      used += DivideUp(StripsOf(job), job.task_strips);
      if (job.task_strips < StripsOf(job)) next = std::min(next, bytes(job, job.task_strips + 1));
    }
    if (used <= tasks || next == INT64_MAX) return;
    most = next;
  }
}

// A task that lacks the room for its terms, or the threads for its rows, is cut into equal ones.
void FitTerms(const Queue& queue, Job& job, int tokens) {
  constexpr int kMostTermBytes = 32 << 10;
  const int room = std::min(SpareBytes(queue, SmallestJob(job.product, tokens)),
                            kMostTermBytes * DivideUp(tokens, 2));
  const int most = std::min(1 + room / (tokens * StripUnits(job) * kTermBytes),
                            kTeamThreads / kStripRows / tokens);
  job.task_strips = DivideUp(job.task_strips, DivideUp(job.task_strips, most));
  LayOut(job, tokens);
}

int PlanUnitRings(int limit, std::span<Job> jobs) {
  int bytes = 0;
  for (Job& job : jobs) {
    const int slot_bytes = kTeamWarps * job.unit_bytes;
    const int room = (limit - job.end_at) / slot_bytes, ahead = UnitsAhead(job.unit_bytes);
    job.ring_units = room >= ahead ? ahead : std::min(room, 1);
    bytes = std::max(bytes, job.end_at + job.ring_units * slot_bytes);
  }
  return bytes;
}

}  // namespace

bool FitsSharedMemory(const Queue& queue, const ProjectionInput& input, const Product& product) {
  return SpareBytes(queue, SmallestJob(product, TaskTokens(input))) >= 0;
}

void PlanJobs(const Queue& queue, std::span<const Product> products, Stage& stage,
              std::span<Job> jobs) {
  const ProjectionInput& input = stage.op.input;
  const int tokens = TaskTokens(input), routes = input.output_rows() / tokens;
  std::ranges::transform(products, jobs.begin(),
                         [&](const Product& product) { return SmallestJob(product, tokens); });
  ShareOut(jobs, std::max(1, queue.multiprocessors() / routes));
  for (Job& job : jobs) {
    FitTerms(queue, job, tokens);
    job.first_task = stage.route_tasks;
    job.end_task = stage.route_tasks += DivideUp(StripsOf(job), job.task_strips);
  }
  stage.tasks = routes * stage.route_tasks;
  stage.tokens = static_cast<uint8_t>(tokens);
  stage.spans = static_cast<uint16_t>(SpansOf(jobs.front()));
  stage.has_usual_norm = HasUsualNorm(input, kTeamWarps);
  stage.by_route_tasks = Divisor(stage.route_tasks);
  stage.by_spans = Divisor(stage.spans);
  stage.by_slots = Divisor(std::max(input.routes.slots, 1));
  if (input.stride == 0) stage.op.input.stride = input.columns;
  stage.span_step = kTeamWarps % stage.spans;
}

int PlanRing(const Queue& queue, std::span<Job> jobs, ChainArguments& chain) {
  if (!queue.has_bulk_copies()) return PlanUnitRings(Limit(queue), jobs);
  constexpr int kAlignment = 128;
  chain.ring_at = kPooledBytes;
  int largest_unit = kLeastPageBytes;
  for (const Stage& stage : std::span(chain.stages, chain.count)) {
    chain.ring_at = std::max(chain.ring_at, stage.kind == StageKind::kMerge
                                                ? kMergeBytes
                                                : SpanSumBytes(stage.op.input.columns));
  }
  for (const Job& job : jobs) {
    chain.ring_at = std::max(chain.ring_at, job.end_at);
    largest_unit = std::max(largest_unit, job.unit_bytes);
  }
  chain.ring_at = RoundUp(chain.ring_at, kAlignment);
  const auto page_within = [&](int bytes) {
    return (bytes - chain.ring_at) / kRingPages / kAlignment * kAlignment;
  };
  chain.page_bytes =
      std::clamp(page_within(kWantedBytes), std::min(largest_unit, kMostPageBytes), kMostPageBytes);
  chain.page_bytes = std::min(chain.page_bytes, page_within(Limit(queue)));
  const auto pages = [&](int bytes) {
    return std::min((bytes + chain.page_bytes / 2) / chain.page_bytes, kRingPages / 2);
  };
  chain.pages_ahead = pages(kBytesInFlight);
  chain.pages_ahead_when_idle = pages(kIdleBytesInFlight);
  for (Job& job : jobs) {
    job.ring_units = std::min(chain.page_bytes / job.unit_bytes, kMaxPageUnits);
    job.by_ring_units = Divisor(std::max(job.ring_units, 1));
  }
  return chain.ring_at + kRingPages * chain.page_bytes;
}

}  // namespace assay::cuda
