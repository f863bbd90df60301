#include "convert/architectures/decoder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/architectures/rope.h"

namespace assay {
namespace {

struct Sizes {
  uint32_t layers;
  uint32_t width;
  uint32_t mlp;
  uint32_t heads;
  uint32_t kv_heads;
  uint32_t head;
};

Sizes ReadSizes(const Config& config, const DecoderOptions& options) {
  Sizes sizes = {.layers = config.Size("num_hidden_layers", {}, Blueprint::kMaxLayers),
                 .width = config.Size("hidden_size"),
                 .mlp = config.Size("intermediate_size"),
                 .heads = config.Size("num_attention_heads")};
  sizes.kv_heads = config.Size("num_key_value_heads", sizes.heads);
  sizes.head =
      config.Size("head_dim", options.default_head_size.value_or(sizes.width / sizes.heads));
  if (sizes.heads % sizes.kv_heads != 0) {
    config.Refuse("num_key_value_heads", "must divide num_attention_heads");
  }
  if (sizes.head == 0 || sizes.head % 2 != 0 || sizes.head > Blueprint::kMaxHeadSize) {
    config.Refuse("head_dim", absl::StrCat("a head's size must be even and at most ",
                                           Blueprint::kMaxHeadSize, ", not ", sizes.head));
    sizes.head = 2;
  } else if (!options.any_head_size && uint64_t{sizes.head} * sizes.heads != sizes.width) {
    config.Refuse("head_dim", "must be hidden_size / num_attention_heads");
  }
  return sizes;
}

void AddLayer(uint32_t layer, const Sizes& sizes, const DecoderOptions& options, Blueprint& model) {
  const LayerNames names(layer);
  const auto& [to, from] = names;
  const std::string attention = from + "self_attn.";
  const int64_t width = sizes.width;
  const int64_t q = int64_t{sizes.heads} * sizes.head;
  const int64_t kv = int64_t{sizes.kv_heads} * sizes.head;
  const Layout rotary = {.rotary_head_size = options.interleave_rotary ? sizes.head : 0};

  model.AddWeight(to + "attn_norm", from + "input_layernorm", {width});
  model.AddLinear(to + "attn_q", attention + "q_proj", width, q, options.qkv_bias, rotary);
  model.AddLinear(to + "attn_k", attention + "k_proj", width, kv, options.qkv_bias, rotary);
  model.AddLinear(to + "attn_v", attention + "v_proj", width, kv, options.qkv_bias);
  if (options.qk_norm) {
    model.AddWeight(to + "attn_q_norm", attention + "q_norm", {sizes.head});
    model.AddWeight(to + "attn_k_norm", attention + "k_norm", {sizes.head});
  }
  model.AddLinear(to + "attn_output", attention + "o_proj", q, width, options.output_bias);
  model.AddWeight(to + "ffn_norm", from + "post_attention_layernorm", {width});
  if (options.experts && !options.dense_layers.contains(layer)) {
    return AddExperts(*options.experts, names, width, model);
  }
  model.AddLinear(to + "ffn_gate", from + "mlp.gate_proj", width, sizes.mlp, options.mlp_bias);
  model.AddLinear(to + "ffn_up", from + "mlp.up_proj", width, sizes.mlp, options.mlp_bias);
  model.AddLinear(to + "ffn_down", from + "mlp.down_proj", sizes.mlp, width, options.mlp_bias);
}

}  // namespace

Blueprint DescribeDecoder(const Config& config, const DecoderOptions& options) {
  const Sizes sizes = ReadSizes(config, options);
  const uint32_t context = config.Size("max_position_embeddings");
  config.Choice("hidden_act", {"silu", "swish"});

  Blueprint model(options.architecture);
  model.prefix = "model.";
  model.buffers = {"rotary_emb.inv_freq"};
  model.Set("block_count", sizes.layers);
  model.Set("context_length", context);
  model.Set("embedding_length", sizes.width);
  model.Set("feed_forward_length", sizes.mlp);
  model.Set("attention.head_count", sizes.heads);
  model.Set("attention.head_count_kv", sizes.kv_heads);
  model.Set("attention.key_length", sizes.head);
  model.Set("attention.value_length", sizes.head);
  model.Set("attention.layer_norm_rms_epsilon",
            static_cast<float>(config.Positive("rms_norm_eps", options.default_epsilon)));
  AddRope(config, {sizes.head, context, options.llama3_scaling, options.default_rope_base}, model);
  if (options.experts) SetExpertCounts(*options.experts, model);

  model.AddEmbeddings(config, "embed_tokens", sizes.width, /*tied_by_default=*/false);
  model.AddWeight("output_norm", "norm", {sizes.width});
  for (uint32_t layer = 0; layer < sizes.layers; ++layer) AddLayer(layer, sizes, options, model);
  return model;
}

std::optional<uint32_t> SlidingWindow(const Config& config) {
  // Transformers takes null for no window, and a missing key for 4,096.
  const uint32_t window =
      config.Size("sliding_window", config.json().Has("sliding_window") ? Config::kMaxSize : 4096);
  const int64_t context = config.json()["max_position_embeddings"].natural().value_or(0);
  return window < context ? std::optional(window) : std::nullopt;
}

int64_t CountSlidingLayers(const Config& config, int64_t fallback) {
  const JsonTree& types = config.json()["layer_types"];
  if (types.is_null()) return fallback;
  const int64_t sliding = std::ranges::count(types.items(), "sliding_attention", &JsonTree::text);
  const int64_t full = std::ranges::count(types.items(), "full_attention", &JsonTree::text);
  if (sliding + full != std::ssize(types.items())) {
    config.Refuse("layer_types", "may hold only full_attention and sliding_attention");
  }
  return sliding;
}

}  // namespace assay
