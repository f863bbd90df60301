#include "verify/bench.h"

#include <algorithm>
#include <chrono>

#include "base/status.h"
#include "verify/tokens.h"

namespace assay {
namespace {

class Stopwatch {
 public:
  // Seconds since the lap before.
  double Lap() {
    const Clock::time_point start = std::exchange(last_, Clock::now());
    return std::chrono::duration<double>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

struct Timing {
  double prefill = 0;
  double first_token = 0;
  double other_tokens = 0;
  double prefill_bytes = 0;
  double decode_bytes = 0;
};

// Leaves the context at the end of `prefill`.
absl::StatusOr<Timing> TimeOnce(const Session& session, Context& context,
                                std::span<const int32_t> prefill, int decodes) {
  Timing timing;
  const size_t before = session.moved_bytes();
  Stopwatch stopwatch;
  ASSAY_ASSIGN_OR_RETURN(int32_t token, context.Predict(prefill));
  timing.prefill = stopwatch.Lap();
  const size_t between = session.moved_bytes();
  const int frontier = context.position();
  for (int i = 0; i < decodes; ++i) {
    ASSAY_ASSIGN_OR_RETURN(token, context.Predict({&token, 1}));
    (i == 0 ? timing.first_token : timing.other_tokens) += stopwatch.Lap();
  }
  timing.prefill_bytes = static_cast<double>(between - before);
  timing.decode_bytes = static_cast<double>(session.moved_bytes() - between);
  context.Rewind(frontier);
  return timing;
}

double Median(std::vector<Timing> timings, double Timing::*field) {
  std::sort(timings.begin(), timings.end(),
            [&](const Timing& a, const Timing& b) { return a.*field < b.*field; });
  return (timings[(timings.size() - 1) / 2].*field + timings[timings.size() / 2].*field) / 2;
}

double Rate(int tokens, double seconds) { return seconds > 0 ? tokens / seconds : 0; }

absl::StatusOr<BenchRow> MeasureStep(const Session& session, Context& context,
                                     std::span<const int32_t> prefill, const Sweep& sweep) {
  const int start = context.position();
  std::vector<Timing> timings(sweep.repeat);
  for (Timing& timing : timings) {
    context.Rewind(start);
    ASSAY_ASSIGN_OR_RETURN(timing, TimeOnce(session, context, prefill, sweep.gen_tokens));
  }
  const int added = context.position() - start;
  const double first = Median(timings, &Timing::first_token);
  const double others = Median(timings, &Timing::other_tokens);
  return BenchRow{
      .ctx_tokens = context.position(),
      .prefill_tokens = added,
      .prefill_tps = Rate(added, Median(timings, &Timing::prefill)),
      .gen_tokens = sweep.gen_tokens,
      .gen_tps = Rate(sweep.gen_tokens, first + others),
      .gen_tps_ss = Rate(sweep.gen_tokens - 1, others),
      .first_token_sec = first,
      .prefill_bus_bytes = Median(timings, &Timing::prefill_bytes) / added,
      .gen_bus_bytes = Median(timings, &Timing::decode_bytes) / std::max(sweep.gen_tokens, 1)};
}

absl::Status FitToModel(int context_length, Sweep& sweep) {
  constexpr int kDefaultStart = 2048;
  const int room = context_length - sweep.gen_tokens;
  if (sweep.ctx_start == 0) {
    sweep.ctx_start = std::clamp(sweep.ctx_max != 0 ? sweep.ctx_max : room, 1, kDefaultStart);
  }
  if (sweep.ctx_max == 0) sweep.ctx_max = sweep.ctx_start;
  if (sweep.ctx_start > sweep.ctx_max) {
    return InvalidInput("--ctx-start %d is above --ctx-max %d", sweep.ctx_start, sweep.ctx_max);
  }
  if (sweep.ctx_max > room) {
    return InvalidInput("--ctx-max %d and --gen-tokens %d do not fit the model's context of %d",
                        sweep.ctx_max, sweep.gen_tokens, context_length);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunBench(Session& session, Sweep sweep,
                      absl::FunctionRef<void(const BenchRow&)> report) {
  constexpr int kWarmUpDecodes = 4;
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  ASSAY_RETURN_IF_ERROR(FitToModel(model->context_length(), sweep));
  const int capacity = sweep.ctx_max + sweep.gen_tokens;
  const int largest_step =
      std::max(sweep.ctx_start, std::min(sweep.step_incr, sweep.ctx_max - sweep.ctx_start));
  const int rewind = sweep.gen_tokens +
                     (sweep.repeat > 1 && sweep.ctx_max > sweep.ctx_start ? sweep.step_incr : 0);
  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(capacity, rewind));
  const Tokens ids = SeededTokens(sweep.ctx_max, model->vocabulary(), /*seed=*/1);
  const std::span<const int32_t> tokens = ids;

  // One pass of the largest size pages in the weights and loads the kernels.
  ASSAY_RETURN_IF_ERROR(TimeOnce(session, *context,
                                 tokens.first(std::min(largest_step, session.options().batch)),
                                 std::min(sweep.gen_tokens, kWarmUpDecodes))
                            .status());
  context->Rewind(0);

  for (int step = sweep.ctx_start; step > 0;
       step = std::min(sweep.step_incr, sweep.ctx_max - context->position())) {
    ASSAY_ASSIGN_OR_RETURN(
        BenchRow row,
        MeasureStep(session, *context, tokens.subspan(context->position(), step), sweep));
    row.kvcache_bytes = static_cast<int64_t>(context->cache_bytes());
    report(row);
  }
  return absl::OkStatus();
}

}  // namespace assay
