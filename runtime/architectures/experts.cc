#include "runtime/architectures/experts.h"

#include "runtime/architectures/parts.h"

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

ExpertLayer LoadExpertLayer(WeightLoader& weights, const std::string& prefix,
                            const ExpertSizes& sizes, float limit) {
  ExpertLayer layer = {
      .router = weights.LoadLinear(prefix + "ffn_gate_inp", sizes.width, sizes.experts),
      .experts = LoadGatedFeedForward(weights, prefix, "_exps", sizes.width, sizes.hidden,
                                      Members::All(sizes.experts))};
  layer.experts.limit = limit;
  return layer;
}

ExpertMixer::ExpertMixer(const ExpertSizes& sizes, Arena& arena, const ContextLimits& limits)
    : sizes_(sizes), backend_(arena.backend()) {
  const size_t routes = size_t{1} * limits.batch * sizes.slots;
  logits_ = arena.Allocate<float>(size_t{1} * limits.batch * sizes.experts);
  ids_ = arena.Allocate<int32_t>(routes);
  weights_ = arena.Allocate<float>(routes);
  hidden_ = arena.Allocate<float>(routes * sizes.hidden);
  results_ = arena.Allocate<float>(routes * sizes.width);
}

void ExpertMixer::AddTo(float* out, const ExpertLayer& layer, const ProjectionInput& input,
                        const int32_t* token_ids, const Fault& fault) {
  backend_.Project(input, {{Into(logits_, layer.router)}});
  backend_.Route({.logits = logits_,
                  .tokens = input.tokens,
                  .experts = sizes_.experts,
                  .slots = sizes_.slots,
                  .scoring = sizes_.scoring,
                  .bias = layer.bias,
                  .table = layer.table,
                  .token_ids = token_ids,
                  .normalized = sizes_.normalized,
                  .scale = sizes_.scale,
                  .ids = ids_,
                  .weights = weights_,
                  .fault = fault});
  ProjectionInput routed = input;
  routed.routes = {sizes_.slots, ids_};
  layer.experts.Run(backend_, routed, fault, hidden_, Combine::kReplace, results_);
  backend_.SumRoutes({.results = results_,
                      .weights = weights_,
                      .tokens = input.tokens,
                      .slots = sizes_.slots,
                      .columns = sizes_.width,
                      .out = out});
}

}  // namespace assay
