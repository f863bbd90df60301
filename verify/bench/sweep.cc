#include "verify/bench/sweep.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr int kDefaultStart = 2048;
constexpr int kDefaultMax = 32768;

absl::Status CheckFits(int depth, const Sweep& sweep, int context_length) {
  if (depth <= context_length - sweep.gen_tokens) return absl::OkStatus();
  return InvalidInput("a depth of %d and --gen-tokens %d do not fit the model's context of %d",
                      depth, sweep.gen_tokens, context_length);
}

absl::StatusOr<std::vector<int>> ListedDepths(const Sweep& sweep, int context_length) {
  std::vector<int> depths;
  for (const absl::string_view item : absl::StrSplit(sweep.depths, ',')) {
    if (!absl::SimpleAtoi(item, &depths.emplace_back()) || depths.back() < 1) {
      return InvalidInput("--depths: \"%s\" is not a number of tokens", item);
    }
    ASSAY_RETURN_IF_ERROR(CheckFits(depths.back(), sweep, context_length));
  }
  return depths;
}

}  // namespace

absl::StatusOr<std::vector<int>> DepthsOf(const Sweep& sweep, int context_length) {
  if (!sweep.depths.empty()) return ListedDepths(sweep, context_length);
  double factor = 1;
  if (!sweep.step_mul.empty() && !(absl::SimpleAtod(sweep.step_mul, &factor) && factor >= 1)) {
    return InvalidInput("--step-mul must be a number from 1, not \"%s\"", sweep.step_mul);
  }
  int last = sweep.ctx_max != 0 ? sweep.ctx_max : sweep.ctx_start;
  if (last == 0) last = std::clamp(context_length - sweep.gen_tokens, 1, kDefaultMax);
  const int first = sweep.ctx_start != 0 ? sweep.ctx_start : std::min(last, kDefaultStart);
  if (first > last) return InvalidInput("--ctx-start %d is above --ctx-max %d", first, last);
  ASSAY_RETURN_IF_ERROR(CheckFits(last, sweep, context_length));

  std::vector<int> depths = {first};
  while (depths.back() < last) {
    const double depth = depths.back();
    const double next =
        factor > 1 ? std::max(depth + 1, std::ceil(depth * factor)) : depth + sweep.step_incr;
    depths.push_back(static_cast<int>(std::min<double>(next, last)));
  }
  return depths;
}

}  // namespace assay
