#pragma once

#include <string>

#include "absl/container/inlined_vector.h"
#include "runtime/weight_loader.h"

namespace assay {

// down(activation(gate) * up), or down(activation(up)) if it has no gate. With stacks of matrices,
// it is a layer's experts.
struct FeedForward {
  Linear gate, up, down;
  Activation activation = Activation::kSilu;
  float limit = 0;  // If above zero, the gate is clamped from above, and `up` on both sides.

  int hidden_width() const { return up.matrix.rows; }

  // `hidden` is working memory. It and `out` have a row for each of the input's output_rows().
  void Run(Backend& backend, const ProjectionInput& input, const Fault& fault, float* hidden,
           Combine combine, float* out) const;

  // Its two halves, for a caller that has other projections of the same input.
  absl::InlinedVector<Projection, 3> Widening(float* hidden) const;
  void Narrow(Backend& backend, const ProjectionInput& input, const Fault& fault,
              const float* hidden, Combine combine, float* out) const;
};

// Takes "<prefix>ffn_gate<suffix>" and its two siblings.
FeedForward LoadGatedFeedForward(WeightLoader& weights, const std::string& prefix,
                                 const std::string& suffix, int width, int hidden,
                                 Members members = {});

}  // namespace assay
