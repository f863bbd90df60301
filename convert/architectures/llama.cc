// Llama, and Mistral, which GGUF stores as a llama.
#include "convert/architectures/decoder.h"

namespace assay {

Blueprint DescribeLlama(const Config& config) {
  const bool attention_bias = config.Flag("attention_bias", false);
  return DescribeDecoder(config, {.architecture = "llama",
                                  .qkv_bias = attention_bias,
                                  .output_bias = attention_bias,
                                  .mlp_bias = config.Flag("mlp_bias", false),
                                  .interleave_rotary = true,
                                  .llama3_scaling = true});
}

Blueprint DescribeMistral(const Config& config) {
  Blueprint model = DescribeLlama(config);
  const std::optional<uint32_t> window = SlidingWindow(config);
  const int64_t layers = config.json()["num_hidden_layers"].natural().value_or(0);
  const int64_t sliding = CountSlidingLayers(config, layers);
  if (window && sliding > 0) {
    if (sliding != layers) config.Refuse("layer_types", "all layers must attend alike");
    model.Set("attention.sliding_window", *window);
  }
  return model;
}

}  // namespace assay
