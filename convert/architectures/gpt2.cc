#include "absl/strings/str_cat.h"
#include "convert/architectures/blueprint.h"

namespace assay {

Blueprint DescribeGpt2(const Config& config) {
  const uint32_t layers = config.Size("n_layer", {}, Blueprint::kMaxLayers);
  const uint32_t context = config.Size("n_positions");
  const uint32_t width = config.Size("n_embd", {}, Config::kMaxSize / 4);
  const uint32_t mlp = config.Size("n_inner", 4 * width);
  const uint32_t heads = config.Size("n_head");
  if (width % heads != 0) config.Refuse("n_head", "must divide n_embd");
  // These all name the approximation with tanh.
  config.Choice("activation_function", {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
  config.Require("scale_attn_weights", true);
  config.Require("scale_attn_by_inverse_layer_idx", false);
  config.Require("add_cross_attention", false);

  Blueprint model("gpt2");
  model.prefix = "transformer.";
  model.buffers = {".attn.bias", ".attn.masked_bias"};
  model.Set("block_count", layers);
  model.Set("context_length", context);
  model.Set("embedding_length", width);
  model.Set("feed_forward_length", mlp);
  model.Set("attention.head_count", heads);
  model.Set("attention.layer_norm_epsilon",
            static_cast<float>(config.Positive("layer_norm_epsilon", 1e-5)));

  const auto add_norm = [&](const std::string& name, const std::string& stored_name) {
    model.AddWeight(name, stored_name, {width});
    model.AddBias(name, stored_name, width);
  };
  const auto add_conv1d = [&](const std::string& name, const std::string& stored_name,
                              int64_t inputs, int64_t outputs) {
    model.AddLinear(name, stored_name, inputs, outputs, /*bias=*/true, {.transposed = true});
  };
  model.AddEmbeddings(config, "wte", width, /*tied_by_default=*/true);
  model.AddWeight("position_embd", "wpe", {width, context});
  add_norm("output_norm", "ln_f");
  for (uint32_t layer = 0; layer < layers; ++layer) {
    const std::string to = absl::StrCat("blk.", layer, ".");
    const std::string from = absl::StrCat("h.", layer, ".");
    add_norm(to + "attn_norm", from + "ln_1");
    add_conv1d(to + "attn_qkv", from + "attn.c_attn", width, int64_t{3} * width);
    add_conv1d(to + "attn_output", from + "attn.c_proj", width, width);
    add_norm(to + "ffn_norm", from + "ln_2");
    add_conv1d(to + "ffn_up", from + "mlp.c_fc", width, mlp);
    add_conv1d(to + "ffn_down", from + "mlp.c_proj", mlp, width);
  }
  return model;
}

}  // namespace assay
