#include "runtime/architectures/experts.h"

namespace assay {

ExpertSizes ReadExpertSizes(Hyperparameters& keys, int width, std::optional<int> hidden,
                            Scoring scoring, float scale) {
  ExpertSizes sizes = {
      .width = width, .experts = keys.SizeOrZero("expert_count"), .scoring = scoring};
  if (sizes.experts == 0) return sizes;
  sizes.hidden = keys.Size("expert_feed_forward_length", hidden);
  sizes.slots = keys.Size("expert_used_count");
  sizes.normalized = keys.Flag("expert_weights_norm", true);
  sizes.scale = keys.Positive("expert_weights_scale", scale);
  keys.RequireAtMost("expert_count", sizes.experts, kMaxExperts);
  keys.RequireAtMost("expert_used_count", sizes.slots, sizes.experts);
  keys.RequireAtMost("expert_group_count", keys.SizeOrZero("expert_group_count"), 1);
  // llama.cpp's numbers.
  keys.RequireAbsentOr("expert_gating_func", scoring == Scoring::kSoftmax ? 1 : 4);
  return sizes;
}

ExpertLayer LoadExpertLayer(WeightLoader& weights, const std::string& prefix, ExpertStore& store,
                            float limit) {
  const ExpertSizes& sizes = store.sizes();
  return {.router = weights.LoadLinear(prefix + "ffn_gate_inp", sizes.width, sizes.experts),
          .index = store.AddLayer(weights, prefix, limit)};
}

ExpertMixer::ExpertMixer(const ExpertStore& store, Arena& arena, const ContextLimits& limits)
    : sizes_(store.sizes()),
      backend_(arena.backend()),
      logits_(arena.Allocate<float>(size_t{1} * limits.batch * sizes_.experts)),
      weights_(arena.Allocate<float>(size_t{1} * limits.batch * sizes_.slots)),
      dispatcher_(store, arena, limits.batch) {}

void ExpertMixer::Route(const ExpertLayer& layer, int tokens, const int32_t* token_ids,
                        const Fault& fault) {
  backend_.Route({.logits = logits_,
                  .tokens = tokens,
                  .experts = sizes_.experts,
                  .slots = sizes_.slots,
                  .scoring = sizes_.scoring,
                  .bias = layer.bias,
                  .table = layer.table,
                  .token_ids = token_ids,
                  .normalized = sizes_.normalized,
                  .scale = sizes_.scale,
                  .ids = dispatcher_.experts(),
                  .weights = weights_,
                  .fault = fault});
}

void ExpertMixer::AddTo(float* out, const ExpertLayer& layer, const ProjectionInput& input,
                        const Fault& fault) {
  const Dispatcher::Results results = dispatcher_.Run(layer.index, input, fault);
  backend_.SumRoutes({.results = results.values,
                      .rows = results.rows,
                      .weights = weights_,
                      .tokens = input.tokens,
                      .slots = sizes_.slots,
                      .columns = sizes_.width,
                      .out = out});
}

}  // namespace assay
