#include "runtime/experts/rates.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/status.h"
#include "kernels/portable.h"
#include "runtime/experts/worker.h"

namespace assay {
namespace {

class Trials {
 public:
  Trials(const ExpertStore& store, const Holding& holding, int batch)
      : store_(store), holding_(holding), worker_(holding, store.sizes(), batch) {}

  const absl::Status& status() const { return worker_.status(); }

  // The median of a few runs after a first. They take other layers and experts, as tokens would,
  // so that no cache holds their weights.
  absl::StatusOr<double> Seconds(int routes, int per_expert, int runs) {
    std::vector<double> times(1 + runs);
    for (int run = 0; double& time : times) {
      ASSAY_ASSIGN_OR_RETURN(time, TimeOnce(routes, per_expert, run++ % store_.layers()));
    }
    std::sort(times.begin() + 1, times.end());
    return times[1 + runs / 2];
  }

 private:
  using Clock = std::chrono::steady_clock;

  absl::StatusOr<double> TimeOnce(int count, int per_expert, int layer) {
    const ExpertSizes& sizes = store_.sizes();
    const ExpertRange range = holding_.range();
    const size_t tokens = DivideUp(count, sizes.slots);
    const std::vector<float> inputs(tokens * sizes.width, 1);
    std::vector<int32_t> experts(tokens * sizes.slots);
    for (int route = 0; route < count; ++route) {
      if (route % per_expert == 0) member_ = (member_ + 1) % range.count;
      experts[route] = range.first + member_;
    }
    std::vector<int32_t> routes(count);
    std::iota(routes.begin(), routes.end(), 0);

    Clock::time_point start = Clock::now();
    worker_.Gather({inputs.data(), experts}, routes);
    worker_.Send();
    const bool is_main = store_.IsMain(holding_.owner);
    if (is_main) {
      ASSAY_RETURN_IF_ERROR(worker_.Wait());
      start = Clock::now();
    }
    worker_.Run(layer, 0, 0);
    ASSAY_RETURN_IF_ERROR(is_main ? worker_.Wait() : worker_.Receive().status());
    return std::chrono::duration<double>(Clock::now() - start + Clock::duration(1)).count();
  }

  const ExpertStore& store_;
  const Holding& holding_;
  ExpertWorker worker_;
  int member_ = 0;
};

}  // namespace

absl::StatusOr<Rates> MeasureRates(const ExpertStore& store, const Holding& holding, int batch) {
  constexpr double kLongEnough = 0.01;
  const ExpertSizes& sizes = store.sizes();
  Trials trials(store, holding, batch);
  ASSAY_RETURN_IF_ERROR(trials.status());
  ASSAY_ASSIGN_OR_RETURN(const double token, trials.Seconds(sizes.slots, 1, /*runs=*/7));

  // A GPU needs many experts at once to show its speed, and a CPU would take long over as many.
  const int all = batch * sizes.slots;
  const int per_expert = DivideUp(all, sizes.experts);
  for (int routes = per_expert;; routes = std::min(4 * routes, all)) {
    ASSAY_ASSIGN_OR_RETURN(const double seconds, trials.Seconds(routes, per_expert, /*runs=*/3));
    if (seconds > kLongEnough || routes == all) return Rates{sizes.slots / token, routes / seconds};
  }
}

}  // namespace assay
