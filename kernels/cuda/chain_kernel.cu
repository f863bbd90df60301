// One kernel for a chain of operations on a few tokens. Each multiprocessor has one block, which
// takes its share of every stage. While it waits for the others' results its weights keep coming,
// which they would not between two kernels.

#include "kernels/cuda/append_rows.cuh"
#include "kernels/cuda/balance.cuh"
#include "kernels/cuda/matvec.cuh"
#include "kernels/cuda/page_ring.cuh"
#include "kernels/cuda/parts.cuh"
#include "kernels/cuda/routing.cuh"
#include "kernels/cuda/unit_ring.cuh"

namespace assay::cuda {
namespace {

#if __CUDA_ARCH__ >= 900
constexpr bool kPaged = true;
#else
constexpr bool kPaged = false;
#endif

// The fetching warp of every block routes the token for itself.
struct ChosenRoute {
  Barrier chosen, weighed;
  alignas(16) float scores[kMaxChainedExperts];
  int ids[kMaxChainedSlots];
  float weights[kMaxChainedSlots];
};

struct Shared {
  PageBarriers pages;
  ChosenRoute route;
};

// Keeps what follows from `op` out of the registers until its stage.
template <typename T>
ASSAY_DEVICE const T& Here(const T& op) {
  return (&op)[Opaque(0)];
}

// The warps that compute.
template <bool kOneToken>
class Team {
 public:
  ASSAY_DEVICE Team(const ChainArguments& chain, Shared& shared, int warp)
      : chain_(chain), route_(shared.route), warp_(warp), ring_(chain, shared.pages) {}

  ASSAY_DEVICE void RunStages() {
    const int first = kChains && chain_.stages[0].kind == StageKind::kMerge ? 1 : 0;
    const bool was_whole = first > 0 && !Merge(chain_.stages[0], chain_.merge);
#pragma unroll 1
    for (int index = first; index < (kChains ? chain_.count : 1); ++index) {
      const Stage& stage = chain_.stages[index];
      if (!kChains || stage.kind == StageKind::kMultiply) {
        Multiply(stage, was_whole && index == 1);
      } else if constexpr (kChains) {
        AwaitEarlierKernels();
        if (stage.kind == StageKind::kSumRoutes) SumRoutes(stage, Here(chain_.sum));
        if (stage.kind == StageKind::kNormalize) Normalize(stage, stage.op);
        if (stage.kind == StageKind::kAppendRows) AppendRows(Here(chain_.append));
        if (stage.kind == StageKind::kBalance) BalanceGains(Here(chain_.balance));
      }
    }
  }

 private:
  // Other launches have a single stage.
  static constexpr bool kChains = kPaged && kOneToken;

  // False if attention had only one part, and so has left its result in its output.
  ASSAY_DEVICE bool Merge(const Stage& stage, const PartsOp& op) const {
    static_assert(kMergeWarps == kTeamWarps);
    const Split split(op, Uniform(*op.position));
    if (split.parts() == 1) return false;
    const Output output(chain_, stage.outlet, op.out);
    const int groups = DivideUp(op.size, kWarpLanes);
#pragma unroll 1
    for (int item = blockIdx.x; item < op.heads * groups; item += gridDim.x) {
      const PartMerger merger(op, split, item / groups, item % groups * kWarpLanes);
      AwaitEarlierKernels();
      merger.Run(warp_, [&](int at, float value) { output.Store(at, value); });
      __syncwarp();
    }
    return true;
  }

  ASSAY_DEVICE void Multiply(const Stage& stage, bool takes_attention) {
    const int first_span = warp_ - stage.by_spans.Quotient(warp_) * stage.spans;
#pragma unroll 1
    for (int number = blockIdx.x; number < stage.tasks; number += gridDim.x) {
      const Task task(chain_, stage, number);
      const float* row = takes_attention ? chain_.merge.out : task.Row(stage);
      AwaitEarlierKernels();
      const int member = stage.takes_route ? 0 : task.Member(stage);
      if (!task.Has(member)) continue;
      ring_.Start(stage, task, member, warp_);
      const auto run = [&](auto product) {
        product.TakeInput(row, stage.mailed && !takes_attention);
        product.ComputeTerms(
            kChains && stage.takes_route ? Uniform(AwaitRoute().ids[task.route]) : member,
            first_span, ring_);
        product.FinishRows();
      };
      task.job->family == Family::kFloat
          ? run(MatVec<FloatSpan, kOneToken>(chain_, stage, task, warp_))
          : run(MatVec<RoundedSpan, kOneToken>(chain_, stage, task, warp_));
      ring_.End(task);
      SyncFirstWarps(kTeamWarps);
    }
  }

  // A warp takes 32 columns.
  ASSAY_DEVICE void SumRoutes(const Stage& stage, const SumRoutesOp& op) const {
    const Output output(chain_, stage.outlet, op.out);
#pragma unroll 1
    for (int first = ((kTeamWarps - 1 - warp_) * gridDim.x + PlaceFromEnd()) * kWarpLanes;
         first < op.columns; first += gridDim.x * kTeamThreads) {
      const int column = min(first + Lane(), op.columns - 1);
      float old[1] = {MailReader::Load(output.old() + column)};
      route_.weighed.Await(0);
      const auto result_of = [&](int slot) { return op.results + (slot * op.columns + column); };
      const float sum = SumOfRoutes(op.slots, route_.weights, result_of, MailReader{stage.mailed});
      output.reader().Await(old, [&] { old[0] = MailReader::Load(output.old() + column); });
      if (first + Lane() < op.columns) output.Store(column, old[0] + sum);
    }
  }

  // Small work goes to the last blocks, which have the least of the products'.
  static ASSAY_DEVICE int PlaceFromEnd() { return gridDim.x - 1 - blockIdx.x; }

  ASSAY_DEVICE void Normalize(const Stage& stage, const NormalizeOp& op) const {
    if (PlaceFromEnd() > 0) return;
    const Output output(chain_, stage.outlet, op.out);
    const int columns = op.input.columns;
    const auto store = [&](int span, const Run& run) {
      const Run result = CombinedRun<true>(op, run, output.old(), span, output.reader());
      if (LiveInRun(columns, span) <= 0) return;
#pragma unroll
      for (int i = 0; i < kRun; ++i)
        output.Store(span * kSpan + Lane() * kRun + i, result.values[i]);
    };
    ForEachSpan<true>(op.input, op.input.values, DynamicShared(), store, kTeamWarps,
                      MailReader{stage.mailed});
    SyncFirstWarps(kTeamWarps);
  }

  ASSAY_DEVICE void AppendRows(const AppendRowsOp& op) const {
#pragma unroll 1
    for (int i = PlaceFromEnd(); i < op.count; i += gridDim.x) {
      const RowWriter& writer = op.writers[i];
      const int position = *op.position;
#pragma unroll 1
      for (int span = warp_; span * kSpan < writer.stride(); span += kTeamWarps)
        ReadRun<false>(writer.inputs, writer.stride(), span, MailReader{true});
      // Plain loads follow, which must not find older mail in the L1 cache.
      __threadfence();
      SyncFirstWarps(kTeamWarps);
      KeepInput(op, writer, position, 0, kTeamWarps);
      WriteRow(op, writer, position, 0, kTeamWarps);
      SyncFirstWarps(kTeamWarps);
    }
  }

  ASSAY_DEVICE void BalanceGains(const BalanceOp& op) const {
    if (PlaceFromEnd() > 0) return;
    if (warp_ == 0) {
      auto* logits = reinterpret_cast<float*>(DynamicShared());
      if (Lane() < (1 + op.count) * op.count) logits[Lane()] = op.gains[Lane()];
      __syncwarp();
      Balance<kMaxChainedStreams>(op, logits);
    }
    SyncFirstWarps(kTeamWarps);
  }

  ASSAY_DEVICE const ChosenRoute& AwaitRoute() const {
    if constexpr (kChains) route_.chosen.Await(0);
    return route_;
  }

  const ChainArguments& chain_;
  ChosenRoute& route_;
  int warp_;
  std::conditional_t<kPaged, PageRing, UnitRing> ring_;
};

// Calls visit(router).
template <typename Visit>
ASSAY_DEVICE void WithRouter(const RouteOp& op, ChosenRoute& route, Visit visit) {
  constexpr int kMost = kMaxChainedExperts / kWarpLanes;
  op.experts <= kMaxChainedExperts / 2 ? visit(Router<kMost / 2>(op, route.scores, route.ids))
                                       : visit(Router<kMost>(op, route.scores, route.ids));
}

ASSAY_DEVICE void ChooseRoute(const Stage& stage, const RouteOp& op, ChosenRoute& route) {
  WithRouter(op, route, [&](auto router) { router.Choose(0, MailReader{stage.mailed}); });
  route.chosen.Arrive();
}

ASSAY_DEVICE void WeighRoute(const RouteOp& op, ChosenRoute& route) {
  WithRouter(op, route, [&](auto router) {
    router.Weigh([&](int slot, float weight) {
      route.weights[slot] = weight;
      if (blockIdx.x == 0) op.ids[slot] = route.ids[slot], op.weights[slot] = weight;
    });
  });
  route.weighed.Arrive();
}

// Called by one warp of each block. The launch before has used what the next one will.
ASSAY_DEVICE void EmptyNextMailbox(const ChainArguments& chain) {
  AwaitEarlierKernels();
#pragma unroll 1
  for (int i = blockIdx.x * kWarpLanes + Lane(); 4 * i < chain.stale_floats;
       i += gridDim.x * kWarpLanes) {
    reinterpret_cast<uint4*>(chain.next_mailbox)[i] = {kNoMail, kNoMail, kNoMail, kNoMail};
  }
}

// Called by a whole warp.
template <bool kOneToken>
ASSAY_DEVICE void FetchWeights(const ChainArguments& chain, Shared& shared) {
  PageWriter writer(chain, shared.pages);
#pragma unroll 1
  for (int index = 0; index < chain.count; ++index) {
    const Stage& stage = chain.stages[index];
    if (kOneToken && stage.kind == StageKind::kRoute)
      ChooseRoute(stage, Here(chain.route), shared.route);
    const ProjectionInput& input = stage.op.input;
    if (input.routes.members != nullptr && !stage.takes_route) AwaitEarlierKernels();
#pragma unroll 1
    for (int number = blockIdx.x; number < stage.tasks; number += gridDim.x) {
      const Task task(chain, stage, number);
      const int member =
          stage.takes_route ? Uniform(shared.route.ids[task.route]) : task.Member(stage);
      if (task.Has(member)) writer.Fetch(*task.job, task.UnitsOf(stage, member));
    }
    if (kOneToken && index == chain.weighs_after) WeighRoute(Here(chain.route), shared.route);
  }
  LetNextKernelStart();
  EmptyNextMailbox(chain);
}

template <bool kOneToken>
ASSAY_DEVICE void RunChain(const ChainArguments& chain) {
  __shared__ Shared shared;
  FetchArguments<kTeamWarps>(chain);
  const int warp = Warp();
  if constexpr (kPaged) {
    if (ElectOneLane()) {
      if (warp < kRingPages) shared.pages.Init(warp);
      if (warp == kRingPages)
        shared.route.chosen.Init(kWarpLanes), shared.route.weighed.Init(kWarpLanes);
    }
    FenceForAsyncReaders();
    __syncthreads();
    if (warp == kTeamWarps) return FetchWeights<kOneToken>(chain, shared);
    if (blockIdx.x < chain.count) {
      const ProjectionInput& input = chain.stages[blockIdx.x].op.input;
      if (input.norm.weight != nullptr)
        PrefetchToL2(input.norm.weight, input.columns / 4 * sizeof(float4), warp, kTeamWarps);
    }
  }
  Team<kOneToken>(chain, shared, warp).RunStages();
}

constexpr int kMostThreads = kTeamThreads + kWarpLanes;

// This one leaves registers to the kernels before and after it, so that they can overlap.
__global__ void ASSAY_REGISTERS(kMostThreads, kChainRegisters)
    OneTokenKernel(const __grid_constant__ ChainArguments chain) {
  RunChain<true>(chain);
}

__global__ void __launch_bounds__(kMostThreads, 1)
    FewTokensKernel(const __grid_constant__ ChainArguments chain) {
  RunChain<false>(chain);
}

}  // namespace

void LaunchChain(Queue& queue, const ChainArguments& arguments, int blocks, int shared_bytes) {
  queue.Launch(arguments.stages[0].tokens > 1 ? FewTokensKernel : OneTokenKernel, blocks,
               queue.has_bulk_copies() ? kMostThreads : kTeamThreads, shared_bytes, arguments,
               arguments.count > 1 ? Queue::kAllAtOnce : Queue::kUsual);
}

}  // namespace assay::cuda
