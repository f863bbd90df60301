// Llama, and Mistral and Mixtral, which GGUF stores as a llama.
#include "convert/architectures/decoder.h"

namespace assay {
namespace {

void AddWindow(const Config& config, Blueprint& model) {
  const std::optional<uint32_t> window = SlidingWindow(config);
  const int64_t layers = config.json()["num_hidden_layers"].natural().value_or(0);
  const int64_t sliding = CountSlidingLayers(config, layers);
  if (window && sliding > 0) {
    if (sliding != layers) config.Refuse("layer_types", "all layers must attend alike");
    model.Set("attention.sliding_window", *window);
  }
}

}  // namespace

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
  AddWindow(config, model);
  return model;
}

Blueprint DescribeMixtral(const Config& config) {
  Experts experts = ReadExperts(config, "num_local_experts", "intermediate_size");
  experts.module = "block_sparse_moe";
  Blueprint model = DescribeDecoder(config, {.architecture = "llama",
                                             .interleave_rotary = true,
                                             .llama3_scaling = true,
                                             .default_epsilon = 1e-5,
                                             .default_rope_base = 1e6,
                                             .experts = experts});
  model.renamings = {{".mlp.", ".block_sparse_moe."}};
  if (config.json().Has("sliding_window")) AddWindow(config, model);
  return model;
}

}  // namespace assay
