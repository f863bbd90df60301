#include "verify/bench/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/status.h"
#include "verify/bench/traffic.h"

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
  double own_routes = 1;  // The share of decoding's routes that the device ran.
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
  const Session::RouteCounts earlier = session.routes();
  const int frontier = context.position();
  for (int i = 0; i < decodes; ++i) {
    ASSAY_ASSIGN_OR_RETURN(token, context.Predict({&token, 1}));
    (i == 0 ? timing.first_token : timing.other_tokens) += stopwatch.Lap();
  }
  timing.prefill_bytes = static_cast<double>(between - before);
  timing.decode_bytes = static_cast<double>(session.moved_bytes() - between);
  if (const Session::RouteCounts now = session.routes(); now.all > earlier.all) {
    timing.own_routes =
        static_cast<double>(now.own - earlier.own) / static_cast<double>(now.all - earlier.all);
  }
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
                                     std::span<const int32_t> prefill, const Sweep& sweep,
                                     const Traffic& traffic) {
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
      .kvcache_bytes = static_cast<int64_t>(context.cache_bytes()),
      .gen_read_bytes =
          traffic.weights + traffic.caches +
          std::llround(static_cast<double>(traffic.experts) * Median(timings, &Timing::own_routes)),
      .prefill_bus_bytes = Median(timings, &Timing::prefill_bytes) / added,
      .gen_bus_bytes = Median(timings, &Timing::decode_bytes) / std::max(sweep.gen_tokens, 1)};
}

struct Step {
  int from = 0;
  int to = 0;

  int size() const { return to - from; }
};

std::vector<Step> StepsTo(const std::vector<int>& depths) {
  std::vector<Step> steps;
  for (int before = 0; const int depth : depths) {
    steps.push_back({depth > before ? before : 0, depth});
    before = depth;
  }
  return steps;
}

// How far back the sequence must be able to go, other than to its start.
int LongestRewind(const std::vector<Step>& steps, const Sweep& sweep) {
  int repeated = 0;
  for (const Step& step : steps) {
    if (sweep.repeat > 1 && step.from > 0) repeated = std::max(repeated, step.size());
  }
  return repeated + sweep.gen_tokens;
}

// One pass of the largest size pages in the weights and loads the kernels.
absl::Status WarmUp(const Session& session, Context& context, std::span<const int32_t> text,
                    const std::vector<Step>& steps, int gen_tokens) {
  constexpr int kDecodes = 4;
  const int largest = std::ranges::max(steps, {}, &Step::size).size();
  return TimeOnce(session, context, text.first(std::min(largest, session.options().batch)),
                  std::min(gen_tokens, kDecodes))
      .status();
}

}  // namespace

absl::Status RunBench(Session& session, const Sweep& sweep, Tokens text, double bandwidth,
                      absl::FunctionRef<void(const BenchRow&)> report) {
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  ASSAY_ASSIGN_OR_RETURN(const std::vector<int> depths, DepthsOf(sweep, model->context_length()));
  const int deepest = std::ranges::max(depths);
  if (text.empty()) text = SeededTokens(deepest, model->vocabulary(), /*seed=*/1);
  if (std::ssize(text) < deepest) {
    return InvalidInput("the text has %d tokens, too few for a depth of %d", text.size(), deepest);
  }
  const std::vector<Step> steps = StepsTo(depths);
  ASSAY_ASSIGN_OR_RETURN(const auto meter, TrafficMeter::Create(session));
  ASSAY_ASSIGN_OR_RETURN(const auto context, session.NewContext(deepest + sweep.gen_tokens,
                                                                LongestRewind(steps, sweep)));
  ASSAY_RETURN_IF_ERROR(WarmUp(session, *context, text, steps, sweep.gen_tokens));
  for (const Step& step : steps) {
    context->Rewind(step.from);
    ASSAY_ASSIGN_OR_RETURN(const Traffic traffic, meter->At(step.to + sweep.gen_tokens / 2));
    const auto prefill = std::span(text).subspan(step.from, step.size());
    ASSAY_ASSIGN_OR_RETURN(BenchRow row, MeasureStep(session, *context, prefill, sweep, traffic));
    row.bandwidth_share = static_cast<double>(row.gen_read_bytes) * row.gen_tps / bandwidth;
    report(row);
  }
  return absl::OkStatus();
}

}  // namespace assay
