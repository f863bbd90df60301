#include "verify/locate/locate.h"

#include <algorithm>

#include "base/status.h"
#include "verify/locate/replay.h"

namespace assay::locate {
namespace {

constexpr char kAdvice[] = "a trace from `record --trace` would name the operation";

class Search {
 public:
  Search(const Suspect& suspect, const Sequence& sequence)
      : suspect_(suspect), sequence_(sequence) {}

  // Finds a cut that goes wrong without any tracing, and returns whether there is one.
  absl::StatusOr<bool> Reproduce() {
    for (const std::vector<int>& cut : sequence_.cuts) {
      cut_ = &cut;
      ASSAY_ASSIGN_OR_RETURN(const OpTrace trace, Trace(Depth::kLogits, count()));
      std::optional<Positions> wrong = sequence_.first_wrong(trace);
      const int reached = static_cast<int>(trace.logits.size());
      if (!wrong && reached < count()) wrong = BatchOf(reached);
      if (!wrong) continue;
      wrong_ = *wrong;
      return true;
    }
    return false;
  }

  absl::StatusOr<std::optional<Location>> CompareWith(const OpTrace& expected,
                                                      Reference reference) {
    for (const Depth depth : {Depth::kEveryOperation, Depth::kAttention, Depth::kLogits}) {
      ASSAY_ASSIGN_OR_RETURN(const OpTrace found, Trace(depth, end()));
      const std::optional<Difference> difference = FirstDifference(found, expected);
      // A later one is not the fault that was reproduced.
      if (!difference || difference->position >= end()) continue;
      const int position = difference->position;
      return Location{*difference, sequence_.tokens[position], BatchOf(position), depth, reference};
    }
    return std::nullopt;
  }

  // The CPU back end is tens of times faster than the scalar one, but may have the very fault. So
  // it counts only if it gives the golden's logits, and the scalar one then runs just one position.
  absl::StatusOr<Finding> CompareWithReplay(ThreadPool& pool, const Budget& budget) {
    const double work = WorkPerToken(suspect_.file, suspect_.model, end());
    if (work * end() > budget.cpu) {
      return Finding{.note = absl::StrFormat("a replay of %d positions would take too long; %s",
                                             end(), kAdvice)};
    }
    ASSAY_ASSIGN_OR_RETURN(const auto replay,
                           Replay::Open(suspect_.file, suspect_.options,
                                        std::span(sequence_.tokens).first(end()), pool));
    ASSAY_RETURN_IF_ERROR(replay->Run(end(), end()));
    std::optional<Location> by_cpu;
    if (IsRight(replay->trace())) {
      ASSAY_ASSIGN_OR_RETURN(by_cpu, CompareWith(replay->trace(), Reference::kCpu));
      if (!by_cpu) return Finding{.note = kElusive};
      const OpTrace fast = replay->trace();
      const int position = by_cpu->difference.position;
      ASSAY_RETURN_IF_ERROR(replay->Run(position, position + 1));
      if (!FirstDifference(replay->trace(), fast)) {
        by_cpu->reference = Reference::kCpuAndScalar;
        return Finding{by_cpu};
      }
    }

    const double affordable = std::min<double>(budget.scalar / work, end());
    const int scalar_from = end() - static_cast<int>(affordable);
    if (scalar_from > wrong_.first) return by_cpu ? Finding{by_cpu} : NoReference(scalar_from);
    ASSAY_RETURN_IF_ERROR(replay->Run(scalar_from, end()));
    if (!IsRight(replay->trace())) return by_cpu ? Finding{by_cpu} : NoReference(scalar_from);
    ASSAY_ASSIGN_OR_RETURN(std::optional<Location> location,
                           CompareWith(replay->trace(), Reference::kScalar));
    if (!location) return Finding{.note = kElusive};
    location->scalar_from = scalar_from;
    return Finding{location};
  }

  static constexpr char kElusive[] =
      "the mismatch did not come again when the case was run again, so suspect a race, a kernel "
      "that reads stale memory, or the hardware";

 private:
  int count() const { return static_cast<int>(sequence_.tokens.size()); }
  int end() const { return wrong_.last + 1; }

  bool IsRight(const OpTrace& trace) const {
    return std::ssize(trace.logits) == end() && !sequence_.first_wrong(trace);
  }

  static Finding NoReference(int scalar_from) {
    if (scalar_from > 0) {
      return {.note = absl::StrFormat("the CPU back end misses the golden too, and the scalar one "
                                      "is too slow to run before position %d; %s",
                                      scalar_from, kAdvice)};
    }
    return {.note = absl::StrCat("this build's scalar back end misses the golden too, so suspect "
                                 "the compiler's flags or the build that recorded it; ",
                                 kAdvice)};
  }

  Positions BatchOf(int position) const {
    Positions batch = {0, -1};
    for (auto size = cut_->begin(); batch.last < position; ++size) {
      batch = {batch.last + 1, batch.last + *size};
    }
    return batch;
  }

  // Runs whole batches, since their size picks the kernels. An activation that is not finite ends
  // the trace.
  absl::StatusOr<OpTrace> Trace(Depth depth, int end) {
    OpTrace trace;
    Context& context = suspect_.context;
    context.Rewind(0);
    for (auto size = cut_->begin(); context.position() < end; ++size) {
      const auto tokens = std::span(sequence_.tokens).subspan(context.position(), *size);
      const absl::Status status = suspect_.tracer.Run(context, tokens, depth, trace);
      if (absl::IsInvalidArgument(status)) break;
      ASSAY_RETURN_IF_ERROR(status);
    }
    return trace;
  }

  const Suspect& suspect_;
  const Sequence& sequence_;
  const std::vector<int>* cut_ = nullptr;
  Positions wrong_;
};

}  // namespace

absl::StatusOr<Finding> Locate(const Suspect& suspect, const Sequence& sequence,
                               const OpTrace* recorded, ThreadPool& pool, const Budget& budget) {
  Search search(suspect, sequence);
  ASSAY_ASSIGN_OR_RETURN(const bool reproduced, search.Reproduce());
  if (!reproduced) return Finding{.note = Search::kElusive};
  if (recorded == nullptr) return search.CompareWithReplay(pool, budget);
  ASSAY_ASSIGN_OR_RETURN(const auto location, search.CompareWith(*recorded, Reference::kTrace));
  return Finding{location, location ? "" : Search::kElusive};
}

}  // namespace assay::locate
