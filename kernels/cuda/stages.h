// What the kernel in chain_kernel.cu is told to do. The host plans it in chain.cc.
#pragma once

#include <cstdint>

#include "kernels/cuda/data_flow.h"
#include "kernels/cuda/launchers.h"

namespace assay::cuda {

// A block's warps that compute. From Hopper on, one more fetches their weights.
constexpr int kTeamWarps = 16;
constexpr int kTeamThreads = 32 * kTeamWarps;

// Sizes in shared memory.
constexpr int kFloatSpanBytes = 1024;
constexpr int kRoundedSpanBytes = 368;
constexpr int kTermBytes = kStripRows * sizeof(float);  // Per unit and token.
constexpr int kRingPages = 16;
constexpr int kMaxPageUnits = 32;
constexpr int kMaxChainedExperts = 256;
constexpr int kMaxChainedSlots = 32;
constexpr int kMaxChainedStreams = 4;

// Before Hopper, the units that each warp has in flight, if there is room for more than one.
constexpr int UnitsAhead(int unit_bytes) {
  return unit_bytes > (2 << 10) ? 1 : (4 << 10) / unit_bytes;
}

// Divides without the long sequence that a GPU has for it, while dividend times divisor is below
// 2^31.
class Divisor {
 public:
  Divisor() = default;
  constexpr explicit Divisor(int divisor) : gain_(DivideUp(int64_t{1} << 31, int64_t{divisor})) {}
  constexpr int Quotient(uint32_t dividend) const {
    return static_cast<int>(uint64_t{dividend} * gain_ >> 31);
  }

 private:
  uint32_t gain_ = 0;
};

// A product, cut into tasks of whole strips. A block's shared memory starts with the room of
// ForEachSpan(), then the inputs as [tokens][spans], and the terms as [tokens][units][8].
struct Job {
  Family family;
  int end_task;  // Among those of one route.
  int first_task;
  int task_strips;
  int unit_bytes;
  int inputs_at, terms_at, end_at;
  // The units that fit a page, or before Hopper a warp's slots. Floats can do with none.
  int ring_units;
  Divisor by_ring_units;
  Outlet outlet;
  int64_t member_bytes;
  Product product;
};

enum class StageKind : uint8_t {
  kMultiply,
  kNormalize,
  kRoute,
  kSumRoutes,
  kAppendRows,
  kBalance,
  kMerge
};

struct Stage {
  StageKind kind;
  bool mailed;       // Its input is in the mailbox.
  bool takes_route;  // Its members are those of the chain's RouteOp.
  bool has_usual_norm;
  uint8_t first_job;
  uint8_t tokens;     // Of each task. A route has tasks of its own.
  uint8_t span_step;  // Between a warp's units.
  uint16_t spans;
  int tasks, route_tasks;
  Divisor by_route_tasks, by_spans, by_slots;
  Outlet outlet;
  // A product needs only its input.
  NormalizeOp op;
};

struct ChainArguments {
  static constexpr int kMaxStages = 9;
  static constexpr int kMaxJobs = 9;

  int count;
  int ring_at, page_bytes;
  int pages_ahead, pages_ahead_when_idle;
  int weighs_after;  // The route's weights are made once this stage's pages are on their way.
  int stale_floats;  // In the next launch's mailbox.
  float *mailbox, *next_mailbox;
  Stage stages[kMaxStages];
  Job jobs[kMaxJobs];
  // A chain has at most one stage of each of these kinds.
  RouteOp route;
  SumRoutesOp sum;
  AppendRowsOp append;
  BalanceOp balance;
  PartsOp merge;  // The first stage, whose result is the input of the second.
};
static_assert(sizeof(ChainArguments) <= 4096, "the limit on a kernel's arguments before CUDA 12.1");
static_assert(kMaxLaunchProducts <= ChainArguments::kMaxJobs);

void LaunchChain(Queue& queue, const ChainArguments& arguments, int blocks, int shared_bytes);

}  // namespace assay::cuda
