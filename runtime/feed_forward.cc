#include "runtime/feed_forward.h"

namespace assay {

void FeedForward::Run(Backend& backend, const ProjectionInput& input, const Fault& fault,
                      float* hidden, Combine combine, float* out) const {
  backend.Project(input, Widening(hidden));
  Narrow(backend, input, fault, hidden, combine, out);
}

absl::InlinedVector<Projection, 3> FeedForward::Widening(float* hidden) const {
  if (gate.matrix.rows == 0) return {Into(hidden, up, Combine::kReplace, activation)};
  const bool clamps = limit > 0;
  absl::InlinedVector<Projection, 3> both = {
      Into(hidden, gate, Combine::kReplace, clamps ? Activation::kClampedSilu : activation),
      Into(hidden, up, Combine::kMultiply, clamps ? Activation::kClamp : Activation::kNone)};
  for (Projection& projection : both) projection.limit = limit;
  return both;
}

void FeedForward::Narrow(Backend& backend, const ProjectionInput& input, const Fault& fault,
                         const float* hidden, Combine combine, float* out) const {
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
