// DeepSeek V4. Its tensors go by DeepSeek's own names here.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "convert/architectures/deepseek4_config.h"
#include "convert/architectures/experts.h"

namespace assay {
namespace {

// From the names of transformers' modules. By default it saves a blend of the two spellings.
const std::vector<Renaming>& Renamings() {
  static const std::vector<Renaming> renamings = {
      {".embed.", ".embed_tokens."},
      {".head.", ".lm_head."},
      {".hc_head.hc_", ".hc_head_"},
      {".attn_hc.", ".hc_attn_"},
      {".ffn_hc.", ".hc_ffn_"},
      {".input_layernorm.", ".attn_norm."},
      {".post_attention_layernorm.", ".ffn_norm."},
      {".self_attn.", ".attn."},
      {".mlp.", ".ffn."},
      {".sinks.", ".attn_sink."},
      {".q_a_norm.", ".q_norm."},
      {".q_a_proj.", ".wq_a."},
      {".q_b_proj.", ".wq_b."},
      {".kv_proj.", ".wkv."},
      {".o_a_proj.", ".wo_a."},
      {".o_b_proj.", ".wo_b."},
      {".attn.norm.", ".attn.kv_norm."},
      {".scorer.", "."},
      {".compressor.indexer.weights_proj.", ".indexer.weights_proj."},
      {".compressor.indexer.wq_b.", ".indexer.wq_b."},
      {".compressor.indexer.", ".indexer.compressor."},
      {".compressor.kv_norm.", ".compressor.norm."},
      {".compressor.gate_proj.", ".compressor.wgate."},
      {".position_bias.", ".ape."},
      {".e_score_correction_bias.", ".bias."},
      {".gate_proj.", ".w1."},
      {".down_proj.weight", ".w2.weight"},
      {".down_proj.scale.", ".w2.scale."},
      {".up_proj.", ".w3."},
  };
  return renamings;
}

struct Sizes {
  uint32_t width;
  uint32_t heads;
  uint32_t head;
  uint32_t query_rank;
  uint32_t output_groups;
  uint32_t output_rank;
  uint32_t indexer_heads;
  uint32_t indexer_head;
  uint32_t streams;
  uint32_t hash_layers;
  std::vector<uint32_t> ratios;  // Of compression, for each layer.
  Experts experts;
};

Sizes ReadSizes(const Config& config) {
  constexpr uint32_t kMaxStreams = 64;
  const uint32_t layers = config.Size("num_hidden_layers", {}, Blueprint::kMaxLayers);
  Sizes sizes = {.width = config.Size("hidden_size"),
                 .heads = config.Size("num_attention_heads"),
                 .head = config.Size("head_dim", 512, Blueprint::kMaxHeadSize),
                 .query_rank = config.Size("q_lora_rank", 1024),
                 .output_groups = config.Size("o_groups", 8),
                 .output_rank = config.Size("o_lora_rank", 1024),
                 .indexer_heads = config.Size("index_n_heads", 64),
                 .indexer_head = config.Size("index_head_dim", 128, Blueprint::kMaxHeadSize),
                 .streams = config.Size("hc_mult", 4, kMaxStreams),
                 .hash_layers = ReadHashLayers(config, layers),
                 .ratios = ReadCompressRatios(config, layers),
                 .experts = ReadExperts(config, "n_routed_experts", "moe_intermediate_size")};
  sizes.experts.module = "ffn";
  if (sizes.heads % sizes.output_groups != 0) {
    config.Refuse("o_groups", "must divide num_attention_heads");
  }
  return sizes;
}

void RefuseVariants(const Config& config) {
  for (const char* key : {"num_key_value_heads", "n_shared_experts", "n_group"}) {
    if (config.Size(key, 1) != 1) config.Refuse(key, "only 1 is supported");
  }
  config.Choice("hidden_act", {"silu", "swish"});
  config.Choice("scoring_func", {"sqrtsoftplus"});
  config.Require("norm_topk_prob", true);
  config.Require("mlp_bias", false);
  config.Require("tie_word_embeddings", false);
}

// ds4 insists on these keys' types, and on an array for each clamp.
void SetKeys(const Config& config, const Sizes& sizes, Blueprint& model) {
  constexpr uint32_t kSqrtSoftplus = 4;
  const auto number = [&](const char* key, double fallback) {
    return static_cast<float>(config.Positive(key, fallback));
  };
  model.Set("block_count", static_cast<uint32_t>(sizes.ratios.size()));
  model.Set("context_length", config.Size("max_position_embeddings"));
  model.Set("embedding_length", sizes.width);
  model.Set("attention.head_count", sizes.heads);
  model.Set("attention.head_count_kv", uint32_t{1});
  model.Set("attention.key_length", sizes.head);
  model.Set("attention.value_length", sizes.head);
  model.Set("attention.q_lora_rank", sizes.query_rank);
  model.Set("attention.output_group_count", sizes.output_groups);
  model.Set("attention.output_lora_rank", sizes.output_rank);
  model.Set("attention.sliding_window", config.Size("sliding_window", 128));
  model.Set("attention.compress_ratios", Array{sizes.ratios});
  model.Set("attention.indexer.head_count", sizes.indexer_heads);
  model.Set("attention.indexer.key_length", sizes.indexer_head);
  model.Set("attention.indexer.top_k", config.Size("index_topk", 512));
  model.Set("attention.layer_norm_rms_epsilon", number("rms_norm_eps", 1e-6));
  SetExpertCounts(sizes.experts, model);
  model.Set("expert_shared_count", uint32_t{1});
  model.Set("expert_feed_forward_length", sizes.experts.mlp);
  model.Set("expert_weights_scale", number("routed_scaling_factor", 1.5));
  model.Set("expert_weights_norm", true);
  model.Set("expert_gating_func", kSqrtSoftplus);
  model.Set("hash_layer_count", sizes.hash_layers);
  const Array clamps = {std::vector<float>(sizes.ratios.size(), number("swiglu_limit", 10))};
  model.Set("swiglu_clamp_exp", clamps);
  model.Set("swiglu_clamp_shexp", clamps);
  model.Set("hyper_connection.count", sizes.streams);
  model.Set("hyper_connection.sinkhorn_iterations", config.Size("hc_sinkhorn_iters", 20));
  model.Set("hyper_connection.epsilon", number("hc_eps", 1e-6));
}

void AddHyperConnection(const std::string& to, const std::string& from, const Sizes& sizes,
                        int64_t outputs, int64_t scales, Blueprint& model) {
  model.AddParameter(to + "_fn", from + "_fn", {int64_t{sizes.streams} * sizes.width, outputs});
  model.AddParameter(to + "_base", from + "_base", {outputs});
  model.AddParameter(to + "_scale", from + "_scale", {scales});
}

void AddCompressor(const std::string& to, const std::string& from, int64_t width, int64_t head,
                   uint32_t ratio, Blueprint& model) {
  // A sparse layer's windows overlap, so each token feeds two rows.
  const int64_t outputs = ratio == kSparseRatio ? 2 * head : head;
  model.AddWeight(to + "_compressor_kv", from + "compressor.wkv", {width, outputs});
  model.AddWeight(to + "_compressor_gate", from + "compressor.wgate", {width, outputs});
  model.AddParameter(to + "_compressor_ape", from + "compressor.ape", {outputs, ratio});
  model.AddWeight(to + "_compressor_norm", from + "compressor.norm", {head});
}

void AddAttention(const LayerNames& layer, uint32_t ratio, const Sizes& sizes, Blueprint& model) {
  const std::string& to = layer.to;
  const std::string from = layer.from + "attn.";
  const int64_t width = sizes.width;
  const int64_t heads = int64_t{sizes.heads} * sizes.head;
  const int64_t output_ranks = int64_t{sizes.output_groups} * sizes.output_rank;
  model.AddWeight(to + "attn_norm", layer.from + "attn_norm", {width});
  model.AddWeight(to + "attn_q_a", from + "wq_a", {width, sizes.query_rank});
  model.AddWeight(to + "attn_q_a_norm", from + "q_norm", {sizes.query_rank});
  model.AddWeight(to + "attn_q_b", from + "wq_b", {sizes.query_rank, heads});
  model.AddWeight(to + "attn_kv", from + "wkv", {width, sizes.head});
  model.AddWeight(to + "attn_kv_a_norm", from + "kv_norm", {sizes.head});
  model.AddParameter(to + "attn_sinks", from + "attn_sink", {sizes.heads});
  model.AddWeight(to + "attn_output_a", from + "wo_a", {heads / sizes.output_groups, output_ranks});
  model.AddWeight(to + "attn_output_b", from + "wo_b", {output_ranks, width});
  if (ratio > 0) AddCompressor(to + "attn", from, width, sizes.head, ratio, model);
  if (ratio != kSparseRatio) return;
  model.AddWeight(to + "indexer.attn_q_b", from + "indexer.wq_b",
                  {sizes.query_rank, int64_t{sizes.indexer_heads} * sizes.indexer_head});
  model.AddWeight(to + "indexer.proj", from + "indexer.weights_proj", {width, sizes.indexer_heads});
  AddCompressor(to + "indexer", from + "indexer.", width, sizes.indexer_head, ratio, model);
}

void AddFeedForward(const LayerNames& layer, bool hashed, const Sizes& sizes, Blueprint& model) {
  const std::string& to = layer.to;
  const std::string from = layer.from + "ffn.";
  const Experts& experts = sizes.experts;
  model.AddWeight(to + "ffn_norm", layer.from + "ffn_norm", {sizes.width});
  if (hashed) {
    model.AddParameter(to + "ffn_gate_tid2eid", from + "gate.tid2eid",
                       {experts.used, model.vocabulary_size}, {.index_limit = experts.count});
  } else {
    model.AddBias(to + "exp_probs_b", from + "gate", experts.count);
  }
  AddExperts(experts, layer, sizes.width, model);
  model.AddWeight(to + "ffn_gate_shexp", from + "shared_experts.w1", {sizes.width, experts.mlp});
  model.AddWeight(to + "ffn_up_shexp", from + "shared_experts.w3", {sizes.width, experts.mlp});
  model.AddWeight(to + "ffn_down_shexp", from + "shared_experts.w2", {experts.mlp, sizes.width});
}

}  // namespace

Blueprint DescribeDeepseek4(const Config& config) {
  RefuseVariants(config);
  const Sizes sizes = ReadSizes(config);
  Blueprint model("deepseek4");
  model.prefix = "model.";
  model.renamings = Renamings();
  model.dropped = {"mtp."};
  model.pre_tokenizer = "joyai-llm";
  SetKeys(config, sizes, model);
  const bool indexed = std::ranges::count(sizes.ratios, kSparseRatio) > 0;
  AddDeepseek4Rope(config, sizes.head, indexed ? sizes.indexer_head : sizes.head, model);

  model.AddEmbeddings(config, "embed_tokens", sizes.width, /*tied_by_default=*/false);
  model.AddWeight("output_norm", "norm", {sizes.width});
  AddHyperConnection("output_hc", "hc_head", sizes, sizes.streams, 1, model);
  const int64_t mixes = int64_t{2 + sizes.streams} * sizes.streams;
  for (uint32_t index = 0; index < sizes.ratios.size(); ++index) {
    const LayerNames layer(index);
    AddHyperConnection(layer.to + "hc_attn", layer.from + "hc_attn", sizes, mixes, 3, model);
    AddAttention(layer, sizes.ratios[index], sizes, model);
    AddHyperConnection(layer.to + "hc_ffn", layer.from + "hc_ffn", sizes, mixes, 3, model);
    AddFeedForward(layer, index < sizes.hash_layers, sizes, model);
  }
  return model;
}

}  // namespace assay
