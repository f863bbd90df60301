#include "convert/architectures/experts.h"

#include "absl/strings/str_cat.h"

namespace assay {

Experts ReadExperts(const Config& config, absl::string_view count_key, absl::string_view mlp_key) {
  if (config.json().Has("num_local_experts")) count_key = "num_local_experts";
  const uint32_t count = config.Size(count_key, {}, Experts::kMaxCount);
  return {.count = count,
          .used = config.Size("num_experts_per_tok", {}, count),
          .mlp = config.Size(mlp_key)};
}

void SetExpertCounts(const Experts& experts, Blueprint& model) {
  model.Set("expert_count", experts.count);
  model.Set("expert_used_count", experts.used);
}

void AddExperts(const Experts& experts, const LayerNames& layer, int64_t width, Blueprint& model) {
  const std::string module = layer.from + experts.module;
  const std::string stack = module + ".experts.";
  const auto add = [&](const char* name, const std::string& stored_name, int64_t inputs,
                       int64_t outputs, FusedExperts fused) {
    model.tensors.push_back(
        {.name = layer.to + name,
         .stored_name = absl::StrCat(stack, TensorRule::kEachExpert, ".", stored_name, ".weight"),
         .shape = {inputs, outputs, experts.count},
         .fused = std::move(fused)});
  };
  model.AddWeight(layer.to + "ffn_gate_inp", module + ".gate", {width, experts.count});
  add("ffn_gate_exps.weight", experts.gate, width, experts.mlp, {stack + "gate_up_proj", 0, 2});
  add("ffn_up_exps.weight", experts.up, width, experts.mlp, {stack + "gate_up_proj", 1, 2});
  add("ffn_down_exps.weight", experts.down, experts.mlp, width, {stack + "down_proj"});
}

}  // namespace assay
