#include "runtime/architectures/transformer_weights.h"

#include <string>

#include "runtime/hyperparameters.h"
#include "runtime/rope.h"

namespace assay {
namespace {

TransformerSizes ReadSizes(const TransformerTraits& traits, Hyperparameters& keys) {
  keys.RequireAbsentOr("expert_count", 0);
  keys.RequireAbsentOr("attention.scale", 0);
  keys.RequireAbsentOr("attention.clamp_kqv", 0);
  keys.RequireAbsentOr("attention.max_alibi_bias", 0);

  TransformerSizes sizes;
  sizes.layers = keys.Size("block_count");
  sizes.context = keys.Size("context_length");
  sizes.width = keys.Size("embedding_length");
  sizes.hidden = keys.Size("feed_forward_length");
  sizes.heads = keys.Size("attention.head_count");
  sizes.kv_heads = keys.Size("attention.head_count_kv", sizes.heads);
  sizes.head_size = keys.Size("attention.key_length", sizes.width / sizes.heads);
  sizes.window = keys.SizeOrZero("attention.sliding_window");
  sizes.epsilon = keys.Positive(traits.layer_norm ? "attention.layer_norm_epsilon"
                                                  : "attention.layer_norm_rms_epsilon");

  keys.Require(sizes.heads <= kMaxHeads, "attention.head_count",
               absl::StrFormat("is %d, above the limit of %d", sizes.heads, kMaxHeads));
  keys.Require(sizes.heads % sizes.kv_heads == 0, "attention.head_count_kv",
               absl::StrFormat("is %d, which does not divide %d", sizes.kv_heads, sizes.heads));
  keys.Require(sizes.head_size <= kMaxHeadSize, "attention.key_length",
               absl::StrFormat("is %d, above the limit of %d", sizes.head_size, kMaxHeadSize));
  keys.RequireAbsentOr("attention.value_length", sizes.head_size);
  return sizes;
}

TransformerLayer LoadLayer(const TransformerTraits& traits, const TransformerSizes& sizes,
                           int index, WeightLoader& weights) {
  const std::string prefix = absl::StrCat("blk.", index, ".");
  const auto linear = [&](const char* name, int columns, int rows) {
    return weights.LoadLinear(prefix + name, columns, rows);
  };
  const auto norm = [&](const char* name, int size) {
    return weights.LoadNorm(prefix + name, size, sizes.epsilon, traits.layer_norm);
  };

  TransformerLayer layer;
  layer.attention_norm = norm("attn_norm", sizes.width);
  if (traits.fused_qkv) {
    layer.qkv = {linear("attn_qkv", sizes.width, sizes.qkv_width())};
  } else {
    layer.qkv = {linear("attn_q", sizes.width, sizes.query_width()),
                 linear("attn_k", sizes.width, sizes.kv_width()),
                 linear("attn_v", sizes.width, sizes.kv_width())};
  }
  if (traits.head_norms) {
    layer.query_norm = norm("attn_q_norm", sizes.head_size);
    layer.key_norm = norm("attn_k_norm", sizes.head_size);
  }
  layer.attention_output = linear("attn_output", sizes.query_width(), sizes.width);
  layer.feed_forward_norm = norm("ffn_norm", sizes.width);
  if (traits.gated) layer.gate = linear("ffn_gate", sizes.width, sizes.hidden);
  layer.up = linear("ffn_up", sizes.width, sizes.hidden);
  layer.down = linear("ffn_down", sizes.hidden, sizes.width);
  return layer;
}

}  // namespace

absl::StatusOr<TransformerWeights> LoadTransformerWeights(const TransformerTraits& traits,
                                                          const GgufReader& file, Arena& arena) {
  Hyperparameters keys(file.metadata());
  WeightLoader weights(file, arena);
  TransformerWeights model = {traits, ReadSizes(traits, keys)};
  const TransformerSizes& sizes = model.sizes;
  if (traits.positions != Positions::kLearned) {
    model.rope_frequencies = ReadRopeFrequencies(keys, weights, sizes.head_size);
  }
  ASSAY_RETURN_IF_ERROR(keys.status());

  const int vocabulary = weights.Rows("token_embd.weight");
  const bool tied = !weights.Has("output.weight");
  model.token_table = weights.LoadMatrix("token_embd", sizes.width, vocabulary, tied);
  if (traits.positions == Positions::kLearned) {
    model.position_table = weights.LoadMatrix("position_embd", sizes.width, sizes.context, false);
  }
  for (int index = 0; index < sizes.layers && weights.ok(); ++index) {
    model.layers.push_back(LoadLayer(traits, sizes, index, weights));
  }
  model.output_norm =
      weights.LoadNorm("output_norm", sizes.width, sizes.epsilon, traits.layer_norm);
  model.output =
      tied ? Linear{model.token_table} : weights.LoadLinear("output", sizes.width, vocabulary);
  ASSAY_RETURN_IF_ERROR(weights.Finish());
  return model;
}

}  // namespace assay
