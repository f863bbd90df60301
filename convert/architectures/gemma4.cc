// The language model of Gemma 4.
#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "convert/architectures/blueprint.h"
#include "convert/architectures/rope.h"

namespace assay {
namespace {

constexpr char kSliding[] = "sliding_attention";
constexpr char kGlobal[] = "full_attention";

struct Layer {
  bool sliding = false;
  bool shares_kv = false;  // With an earlier layer.
  bool has_values = true;  // Otherwise its keys serve.
  uint32_t head = 0;
  uint32_t kv_heads = 0;
  uint32_t mlp = 0;
};

struct Sizes {
  uint32_t width = 0;
  uint32_t heads = 0;
  uint32_t layer_input = 0;  // Zero without per-layer embeddings.
  std::vector<Layer> layers;
};

std::vector<bool> ReadSliding(const Config& config) {
  std::vector<bool> sliding(config.Size("num_hidden_layers", {}, Blueprint::kMaxLayers));
  const std::span<const JsonTree> kinds = config.ForEachLayer("layer_types", sliding.size());
  if (!std::ranges::all_of(kinds, [](const JsonTree& kind) {
        return kind.text() == kSliding || kind.text() == kGlobal;
      })) {
    config.Refuse("layer_types", "may hold only full_attention and sliding_attention");
  }
  // Transformers makes the last layer global, whatever the config says.
  for (size_t i = 0; i + 1 < sliding.size(); ++i) {
    sliding[i] = kinds.empty() ? i % 6 != 5 : kinds[i].text() == kSliding;
  }
  return sliding;
}

// Newer configs list the layers that differ. Older ones have keys for the global layers.
void ReadOverrides(const Config& config, std::vector<Layer>& layers) {
  constexpr char kKey[] = "per_layer_config";
  if (!config.json().Has(kKey)) {
    const uint32_t head = config.Size("global_head_dim", 512, Blueprint::kMaxHeadSize);
    const uint32_t kv_heads = config.Size("num_global_key_value_heads", layers[0].kv_heads);
    for (Layer& layer : layers) {
      if (!layer.sliding) layer.head = head;
      if (!layer.has_values) layer.kv_heads = kv_heads;
    }
    return;
  }
  for (const JsonTree& entry : config.json()[kKey].items()) {
    size_t index = 0;
    if (!absl::SimpleAtoi(entry.key(), &index) || index >= layers.size()) {
      return config.Refuse(kKey, "must be an object whose keys are the numbers of layers");
    }
    const Config own = config.Section(kKey).Section(entry.key());
    layers[index].head = own.Size("head_dim", layers[index].head, Blueprint::kMaxHeadSize);
    layers[index].kv_heads = own.Size("num_key_value_heads", layers[index].kv_heads);
    for (const JsonTree& setting : entry.items()) {
      if (setting.key() == "head_dim" || setting.key() == "num_key_value_heads") continue;
      return own.Refuse(setting.key(), "only head_dim and num_key_value_heads may differ by layer");
    }
  }
}

void CheckLayers(const Config& config, const Sizes& sizes) {
  for (const Layer& layer : sizes.layers) {
    const Layer& first = *std::ranges::find(sizes.layers, layer.sliding, &Layer::sliding);
    if (first.shares_kv) {
      return config.Refuse("num_kv_shared_layers",
                           "each kind of layer needs one with its own keys");
    }
    if (layer.head != first.head || layer.kv_heads != first.kv_heads) {
      return config.Refuse("per_layer_config", "layers of one kind must have the same heads");
    }
    if (layer.head % 2 != 0) return config.Refuse("head_dim", "every head's size must be even");
    if (sizes.heads % layer.kv_heads != 0) {
      return config.Refuse("num_attention_heads", "each layer's key heads must divide it");
    }
  }
}

Sizes ReadSizes(const Config& config) {
  Sizes sizes = {.width = config.Size("hidden_size"),
                 .heads = config.Size("num_attention_heads"),
                 .layer_input = config.Count("hidden_size_per_layer_input", 256)};
  const std::vector<bool> sliding = ReadSliding(config);
  const uint32_t shared = config.Count("num_kv_shared_layers", 0);
  const bool keys_as_values = config.Flag("attention_k_eq_v", false);
  const bool double_wide = config.Flag("use_double_wide_mlp", false);
  const Layer usual = {.head = config.Size("head_dim", 256, Blueprint::kMaxHeadSize),
                       .kv_heads = config.Size("num_key_value_heads", 4),
                       .mlp = config.Size("intermediate_size")};
  for (size_t i = 0; i < sliding.size(); ++i) {
    Layer& layer = sizes.layers.emplace_back(usual);
    layer.sliding = sliding[i];
    layer.shares_kv = i + shared >= sliding.size();
    layer.has_values = layer.sliding || !keys_as_values;
    if (layer.shares_kv && double_wide) layer.mlp *= 2;
  }
  ReadOverrides(config, sizes.layers);
  CheckLayers(config, sizes);
  return sizes;
}

// One number if all layers agree, as llama.cpp writes it.
Value EachLayer(const std::vector<Layer>& layers, uint32_t Layer::*size) {
  std::vector<uint32_t> sizes;
  sizes.reserve(layers.size());
  for (const Layer& layer : layers) sizes.push_back(layer.*size);
  if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) return sizes[0];
  return Array{std::move(sizes)};
}

// Global layers turn only a share of their pairs, at the frequencies of the whole head. GGUF says
// so with divisors that bring the others to a halt.
void AddGemmaRope(const Config& config, uint32_t sliding_head, uint32_t head, Blueprint& model) {
  constexpr float kHalt = 1e30F;
  const Config rope = RopeSection(config);
  const Config sliding = rope.Section(kSliding);
  const Config global = rope.Section(kGlobal);
  const auto usual = [&](double value) {
    return rope.json().is_null() ? std::optional(value) : std::nullopt;
  };
  sliding.Choice("rope_type", {"default"});
  const bool proportional = global.Choice("rope_type", {"proportional", "default"}) != "default";
  const double share =
      proportional ? global.Positive("partial_rotary_factor", usual(0.25).value_or(1)) : 1;
  if (share > 1) global.Refuse("partial_rotary_factor", "must be at most 1");
  std::vector<float> divisors(head / 2, kHalt);
  std::fill_n(divisors.begin(), static_cast<size_t>(std::min(share, 1.0) * head / 2),
              proportional ? static_cast<float>(global.Positive("factor", 1)) : 1.0F);
  model.computed.emplace_back("rope_freqs.weight", std::move(divisors));
  model.Set("rope.dimension_count", head);
  model.Set("rope.dimension_count_swa", sliding_head);
  model.Set("rope.freq_base", static_cast<float>(global.Positive("rope_theta", usual(1e6))));
  model.Set("rope.freq_base_swa", static_cast<float>(sliding.Positive("rope_theta", usual(1e4))));
}

void SetKeys(const Config& config, const Sizes& sizes, Blueprint& model) {
  const std::vector<Layer>& layers = sizes.layers;
  std::vector<bool> pattern;
  uint32_t sliding_head = layers.back().head;
  for (const Layer& layer : layers) {
    pattern.push_back(layer.sliding);
    if (layer.sliding) sliding_head = layer.head;
  }
  model.Set("block_count", static_cast<uint32_t>(layers.size()));
  model.Set("context_length", config.Size("max_position_embeddings", 131072));
  model.Set("embedding_length", sizes.width);
  model.Set("embedding_length_per_layer_input", sizes.layer_input);
  model.Set("feed_forward_length", EachLayer(layers, &Layer::mlp));
  model.Set("attention.head_count", sizes.heads);
  model.Set("attention.head_count_kv", EachLayer(layers, &Layer::kv_heads));
  model.Set("attention.key_length", layers.back().head);
  model.Set("attention.value_length", layers.back().head);
  model.Set("attention.key_length_swa", sliding_head);
  model.Set("attention.value_length_swa", sliding_head);
  model.Set("attention.sliding_window", config.Size("sliding_window", 512));
  model.Set("attention.sliding_window_pattern", Array{std::move(pattern)});
  model.Set("attention.shared_kv_layers",
            static_cast<uint32_t>(std::ranges::count(layers, true, &Layer::shares_kv)));
  model.Set("attention.layer_norm_rms_epsilon",
            static_cast<float>(config.Positive("rms_norm_eps", 1e-6)));
  // Zero is no cap. Without the key, llama.cpp would take 30.
  model.Set("final_logit_softcapping",
            static_cast<float>(config.Positive("final_logit_softcapping", 0)));
  AddGemmaRope(config, sliding_head, layers.back().head, model);
}

void AddLayer(uint32_t index, const Sizes& sizes, Blueprint& model) {
  const Layer& layer = sizes.layers[index];
  const auto [to, from] = LayerNames(index);
  const std::string attention = from + "self_attn.";
  const int64_t width = sizes.width;
  const int64_t q = int64_t{sizes.heads} * layer.head;
  const int64_t kv = int64_t{layer.kv_heads} * layer.head;
  model.AddWeight(to + "attn_norm", from + "input_layernorm", {width});
  model.AddWeight(to + "attn_q", attention + "q_proj", {width, q});
  model.AddWeight(to + "attn_q_norm", attention + "q_norm", {layer.head});
  if (layer.shares_kv) {
    // Google's checkpoints hold these, though nothing reads them.
    model.dropped.insert(model.dropped.end(), {attention + "k_", attention + "v_"});
  } else {
    model.AddWeight(to + "attn_k", attention + "k_proj", {width, kv});
    model.AddWeight(to + "attn_k_norm", attention + "k_norm", {layer.head});
    if (layer.has_values) model.AddWeight(to + "attn_v", attention + "v_proj", {width, kv});
  }
  model.AddWeight(to + "attn_output", attention + "o_proj", {q, width});
  model.AddWeight(to + "post_attention_norm", from + "post_attention_layernorm", {width});
  model.AddWeight(to + "ffn_norm", from + "pre_feedforward_layernorm", {width});
  model.AddWeight(to + "ffn_gate", from + "mlp.gate_proj", {width, layer.mlp});
  model.AddWeight(to + "ffn_up", from + "mlp.up_proj", {width, layer.mlp});
  model.AddWeight(to + "ffn_down", from + "mlp.down_proj", {layer.mlp, width});
  model.AddWeight(to + "post_ffw_norm", from + "post_feedforward_layernorm", {width});
  if (sizes.layer_input > 0) {
    model.AddWeight(to + "inp_gate", from + "per_layer_input_gate", {width, sizes.layer_input});
    model.AddWeight(to + "proj", from + "per_layer_projection", {sizes.layer_input, width});
    model.AddWeight(to + "post_norm", from + "post_per_layer_input_norm", {width});
  }
  model.AddParameter(to + "layer_output_scale", from + "layer_scalar", {1});
}

void AddLayerInputs(const Config& config, const Sizes& sizes, Blueprint& model) {
  if (config.Size("vocab_size_per_layer_input", 262144) != model.vocabulary_size) {
    config.Refuse("vocab_size_per_layer_input", "must be vocab_size");
  }
  const int64_t inputs = std::ssize(sizes.layers) * sizes.layer_input;
  model.AddWeight("per_layer_token_embd", "embed_tokens_per_layer",
                  {inputs, model.vocabulary_size});
  model.AddWeight("per_layer_model_proj", "per_layer_model_projection", {sizes.width, inputs});
  model.AddWeight("per_layer_proj_norm", "per_layer_projection_norm", {sizes.layer_input});
}

}  // namespace

Blueprint DescribeGemma4Text(const Config& config) {
  if (config.Flag("enable_moe_block", false)) {
    config.Refuse("enable_moe_block", "Gemma 4 with experts is not supported");
  }
  config.Require("attention_bias", false);
  config.Choice("hidden_activation", {"gelu_pytorch_tanh", "gelu_new", "gelu_fast"});
  config.Choice("use_bidirectional_attention", {"vision"});  // That leaves text causal.
  const Sizes sizes = ReadSizes(config);

  Blueprint model("gemma4");
  model.prefix = "model.";
  model.renamings = {{".language_model.", "."}};
  model.dropped = {"vision_tower.", "embed_vision.", "audio_tower.", "embed_audio."};
  SetKeys(config, sizes, model);
  model.AddEmbeddings(config, "embed_tokens", sizes.width, /*tied_by_default=*/true);
  model.AddWeight("output_norm", "norm", {sizes.width});
  if (sizes.layer_input > 0) AddLayerInputs(config, sizes, model);
  for (uint32_t layer = 0; layer < sizes.layers.size(); ++layer) AddLayer(layer, sizes, model);
  return model;
}

Blueprint DescribeGemma4(const Config& config) {
  Blueprint model = DescribeGemma4Text(config.Section("text_config"));
  model.tied = config.Flag("tie_word_embeddings", true);
  return model;
}

}  // namespace assay
