// A layer's routed experts.
#pragma once

#include <string>

#include "runtime/architectures/feed_forward.h"
#include "runtime/hyperparameters.h"
#include "runtime/model.h"

namespace assay {

struct ExpertSizes {
  int width = 0;
  int hidden = 0;
  int experts = 0;  // Zero in a dense model.
  int slots = 0;
  Scoring scoring = Scoring::kSoftmax;
  bool normalized = true;
  float scale = 1;
};

// `hidden` and `scale` stand in for absent keys.
ExpertSizes ReadExpertSizes(Hyperparameters& keys, int width, std::optional<int> hidden,
                            Scoring scoring, float scale);

struct ExpertLayer {
  Linear router;
  const float* bias = nullptr;  // See RouteOp.
  const int32_t* table = nullptr;
  FeedForward experts;
};

// `limit` is that of FeedForward.
ExpertLayer LoadExpertLayer(WeightLoader& weights, const std::string& prefix,
                            const ExpertSizes& sizes, float limit = 0);

// Runs the expert layers of one sequence.
class ExpertMixer {
 public:
  ExpertMixer(const ExpertSizes& sizes, Arena& arena, const ContextLimits& limits);

  // Adds the experts' result to `out`, which may be the input's values.
  void AddTo(float* out, const ExpertLayer& layer, const ProjectionInput& input,
             const int32_t* token_ids, const Fault& fault);

 private:
  const ExpertSizes& sizes_;
  Backend& backend_;
  float* logits_;   // [tokens][experts]
  int32_t* ids_;    // [routes]
  float* weights_;  // [routes]
  float* hidden_;   // [routes][hidden]
  float* results_;  // [routes][width]
};

}  // namespace assay
