// Qwen2, Qwen3 and Qwen3-MoE.
#include "convert/architectures/decoder.h"

namespace assay {
namespace {

void RefuseSlidingLayers(const Config& config, bool in_all_layers = false) {
  const JsonTree& json = config.json();
  const int64_t late_layers = json["num_hidden_layers"].natural().value_or(0) -
                              json["max_window_layers"].natural().value_or(28);
  if ((in_all_layers || CountSlidingLayers(config, late_layers) > 0) &&
      config.Flag("use_sliding_window", false) && SlidingWindow(config)) {
    config.Refuse("use_sliding_window", "Qwen models in GGUF have no sliding window");
  }
}

std::set<int64_t> DenseLayers(const Config& config) {
  std::set<int64_t> dense;
  for (const JsonTree& layer : config.json()["mlp_only_layers"].items()) {
    dense.insert(layer.natural().value_or(-1));
  }
  if (dense.contains(-1)) config.Refuse("mlp_only_layers", "must hold the numbers of layers");
  const uint32_t step = config.Size("decoder_sparse_step", 1);
  for (uint32_t layer = 0; layer < Blueprint::kMaxLayers; ++layer) {
    if ((layer + 1) % step != 0) dense.insert(layer);
  }
  return dense;
}

}  // namespace

Blueprint DescribeQwen2(const Config& config) {
  RefuseSlidingLayers(config);
  return DescribeDecoder(config,
                         {.architecture = "qwen2", .any_head_size = false, .qkv_bias = true});
}

Blueprint DescribeQwen3(const Config& config) {
  RefuseSlidingLayers(config);
  config.Require("attention_bias", false);  // llama.cpp would refuse the output's bias.
  return DescribeDecoder(config,
                         {.architecture = "qwen3", .default_head_size = 128, .qk_norm = true});
}

Blueprint DescribeQwen3Moe(const Config& config) {
  RefuseSlidingLayers(config, /*in_all_layers=*/true);
  config.Require("attention_bias", false);
  Experts experts = ReadExperts(config, "num_experts", "moe_intermediate_size");
  experts.module = "mlp";
  experts.gate = "gate_proj";
  experts.up = "up_proj";
  experts.down = "down_proj";
  Blueprint model = DescribeDecoder(config, {.architecture = "qwen3moe",
                                             .qk_norm = true,
                                             .experts = experts,
                                             .dense_layers = DenseLayers(config)});
  model.Set("expert_feed_forward_length", experts.mlp);
  if (!config.Flag("norm_topk_prob", false)) model.Set("expert_weights_norm", false);
  return model;
}

}  // namespace assay
