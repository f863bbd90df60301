// Qwen2 and Qwen3.
#include "convert/architectures/decoder.h"

namespace assay {
namespace {

void RefuseSlidingLayers(const Config& config) {
  const JsonTree& json = config.json();
  const int64_t late_layers = json["num_hidden_layers"].natural().value_or(0) -
                              json["max_window_layers"].natural().value_or(28);
  if (CountSlidingLayers(config, late_layers) > 0 && config.Flag("use_sliding_window", false) &&
      SlidingWindow(config)) {
    config.Refuse("use_sliding_window", "Qwen models in GGUF have no sliding window");
  }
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

}  // namespace assay
