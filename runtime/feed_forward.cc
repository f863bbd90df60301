#include "runtime/feed_forward.h"

namespace assay {

void FeedForward::Run(Backend& backend, const ProjectionInput& input, const Fault& fault,
                      float* hidden, Combine combine, float* out) const {
  if (gate.matrix.rows == 0) {
    backend.Project(input, {{Into(hidden, up, Combine::kReplace, activation)}});
  } else {
    const bool clamps = limit > 0;
    Projection both[] = {
        Into(hidden, gate, Combine::kReplace, clamps ? Activation::kClampedSilu : activation),
        Into(hidden, up, Combine::kMultiply, clamps ? Activation::kClamp : Activation::kNone)};
    for (Projection& projection : both) projection.limit = limit;
    backend.Project(input, both);
  }
  const Routes routes = {input.routes.slots, input.routes.members, true};
  backend.Project({hidden, input.tokens, hidden_width(), {}, fault, routes},
                  {{Into(out, down, combine)}});
}

FeedForward LoadGatedFeedForward(WeightLoader& weights, const std::string& prefix,
                                 const std::string& suffix, int width, int hidden,
                                 Members members) {
  const auto load = [&](const char* name, int columns, int rows) {
    const std::string stem = absl::StrCat(prefix, name, suffix);
    return members.of == 0 ? weights.LoadLinear(stem, columns, rows)
                           : Linear{weights.LoadStack(stem, columns, rows, members)};
  };
  return {load("ffn_gate", width, hidden), load("ffn_up", width, hidden),
          load("ffn_down", hidden, width)};
}

}  // namespace assay
