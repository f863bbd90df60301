// A layer's routed experts.
#pragma once

#include <string>

#include "runtime/experts/dispatcher.h"
#include "runtime/hyperparameters.h"
#include "runtime/model.h"

namespace assay {

// `hidden` and `scale` stand in for absent keys.
ExpertSizes ReadExpertSizes(Hyperparameters& keys, int width, std::optional<int> hidden,
                            Scoring scoring, float scale);

struct ExpertLayer {
  Linear router;
  const float* bias = nullptr;  // See RouteOp.
  const int32_t* table = nullptr;
  int index = 0;  // In the store.
};

// `limit` is that of FeedForward.
ExpertLayer LoadExpertLayer(WeightLoader& weights, const std::string& prefix, ExpertStore& store,
                            float limit = 0);

// Runs the expert layers of one sequence.
class ExpertMixer {
 public:
  ExpertMixer(const ExpertStore& store, Arena& arena, const ContextLimits& limits);

  const absl::Status& status() const { return dispatcher_.status(); }

  // A layer takes these three steps in turn. The caller runs the first, with any other projections
  // of the same input.
  Projection Router(const ExpertLayer& layer) const { return Into(logits_, layer.router); }
  void Route(const ExpertLayer& layer, int tokens, const int32_t* token_ids, const Fault& fault);
  // Adds the experts' result to `out`, which may be the input's values.
  void AddTo(float* out, const ExpertLayer& layer, const ProjectionInput& input,
             const Fault& fault);

 private:
  const ExpertSizes& sizes_;
  Backend& backend_;
  float* logits_;   // [tokens][experts]
  float* weights_;  // [routes]
  Dispatcher dispatcher_;
};

}  // namespace assay
