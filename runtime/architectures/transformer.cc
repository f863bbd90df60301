#include "runtime/architectures/transformer.h"

#include <optional>

#include "runtime/architectures/experts.h"
#include "runtime/architectures/parts.h"
#include "runtime/architectures/self_attention.h"
#include "runtime/rope.h"

namespace assay {
namespace {

struct Layer {
  SelfAttention attention;
  Norm feed_forward_norm;
  FeedForward dense;
  std::optional<ExpertLayer> experts;
};

struct Weights {
  TransformerTraits traits;
  int context_length = 0;
  int width = 0;
  int hidden = 0;
  float epsilon = 0;
  HeadSizes heads;
  Horizons horizons;
  ExpertStore experts;
  std::vector<double> rope_frequencies;
  Embeddings embeddings;
  Matrix position_table;
  std::vector<Layer> layers;
};

void ReadSizes(Hyperparameters& keys, Weights& model) {
  keys.RequireAbsentOr("attention.scale", 0);
  keys.RequireAbsentOr("attention.clamp_kqv", 0);
  keys.RequireAbsentOr("attention.max_alibi_bias", 0);
  model.context_length = keys.ContextLength();
  model.width = keys.Size("embedding_length");
  model.hidden = keys.Size("feed_forward_length");
  model.epsilon = keys.Positive(model.traits.layer_norm ? "attention.layer_norm_epsilon"
                                                        : "attention.layer_norm_rms_epsilon");
  HeadSizes& heads = model.heads;
  heads.heads = keys.Size("attention.head_count");
  heads.kv_heads = keys.Size("attention.head_count_kv", heads.heads);
  heads.head_size = keys.Size("attention.key_length", model.width / heads.heads);
  heads.window = keys.SizeOrZero("attention.sliding_window");
  heads.Check(keys);
  model.horizons.window = heads.window;
  if (!model.traits.experts) return keys.RequireAbsentOr("expert_count", 0);
  model.experts =
      ExpertStore(ReadExpertSizes(keys, model.width, model.hidden, Scoring::kSoftmax, 1));
}

Layer LoadLayer(Weights& model, const std::string& prefix, WeightLoader& weights) {
  const TransformerTraits& traits = model.traits;
  const HeadSizes& heads = model.heads;
  const auto linear = [&](const char* name, int columns, int rows) {
    return weights.LoadLinear(prefix + name, columns, rows);
  };
  const auto norm = [&](const char* name, int size) {
    return weights.LoadNorm(prefix + name, size, model.epsilon, traits.layer_norm);
  };

  Layer layer = {{heads, InverseRoot(heads.head_size), norm("attn_norm", model.width)}};
  SelfAttention& attention = layer.attention;
  if (traits.fused_qkv) {
    attention.qkv = {linear("attn_qkv", model.width, heads.qkv_width())};
  } else {
    attention.qkv = {linear("attn_q", model.width, heads.query_width()),
                     linear("attn_k", model.width, heads.kv_width()),
                     linear("attn_v", model.width, heads.kv_width())};
  }
  if (traits.head_norms) {
    attention.query_norm = norm("attn_q_norm", heads.head_size);
    attention.key_norm = norm("attn_k_norm", heads.head_size);
  }
  attention.output = linear("attn_output", heads.query_width(), model.width);

  layer.feed_forward_norm = norm("ffn_norm", model.width);
  if (model.experts.sizes().experts > 0 && !weights.Has(prefix + "ffn_up.weight")) {
    layer.experts = LoadExpertLayer(weights, prefix, model.experts);
  } else if (traits.gated) {
    layer.dense = LoadGatedFeedForward(weights, prefix, "", model.width, model.hidden);
  } else {
    layer.dense.up = linear("ffn_up", model.width, model.hidden);
    layer.dense.down = linear("ffn_down", model.hidden, model.width);
  }
  layer.dense.activation = traits.activation;
  return layer;
}

Weights LoadWeights(const TransformerTraits& traits, Hyperparameters& keys, WeightLoader& weights) {
  Weights model = {traits};
  const int layers = keys.Layers();
  ReadSizes(keys, model);
  if (traits.positions != Positions::kLearned) {
    model.rope_frequencies = ReadRopeFrequencies(keys, weights, model.heads.head_size);
  }
  if (!keys.status().ok()) return model;

  model.embeddings = LoadEmbeddings(weights, model.width, model.epsilon, traits.layer_norm);
  if (traits.positions == Positions::kLearned) {
    model.position_table = weights.LoadTable("position_embd", model.width, model.context_length);
  }
  for (int index = 0; index < layers && weights.ok(); ++index) {
    model.layers.push_back(LoadLayer(model, absl::StrCat("blk.", index, "."), weights));
  }
  return model;
}

class Pass final : public ForwardPass {
 public:
  Pass(const Weights& model, Arena& arena, const ContextLimits& limits)
      : model_(model),
        backend_(arena.backend()),
        residual_(arena, limits, model.width),
        qkv_(arena, limits, model.heads.qkv_width()),
        attended_(arena, limits, model.heads.query_width()),
        hidden_(arena, limits, model.hidden),
        mixer_(model.experts, arena, limits),
        rope_(NewRope(arena, model.rope_frequencies, limits.capacity,
                      model.traits.positions == Positions::kRopeAdjacent)) {
    for (const Layer& layer : model.layers) {
      caches_.push_back(layer.attention.NewCache(arena, limits, layer.attention.NeedsFineValues()));
      Count(backend_.CacheBytes(caches_.back().shape),
            caches_.back().shape.capacity < limits.capacity);
    }
  }

  void RunLayers(const Batch& batch) override {
    Embed(batch);
    for (int index = 0; index < layers(); ++index) {
      // The last layer's results feed nothing but logits.
      const int first = index + 1 == layers() ? batch.first_output : 0;
      AddAttention(batch, index, first);
      if (first < batch.count) AddFeedForward(batch, index, first);
    }
  }

  int blocks() const override { return BlockCount(layers()); }

  void RunBlock(const Batch& batch, int block) override {
    if (block == 0) return Embed(batch);
    IsAttentionBlock(block) ? AddAttention(batch, LayerOfBlock(block), 0)
                            : AddFeedForward(batch, LayerOfBlock(block), 0);
  }

  std::vector<std::span<std::byte>> Carried() const override { return {residual_.bytes()}; }

  void RunHead(const Batch& batch, int first, int count, float* logits) override {
    const Embeddings& ends = model_.embeddings;
    backend_.Project(
        {residual_[first], count, model_.width, ends.output_norm, BeforeLayer(batch, layers())},
        {{Into(logits, ends.output)}});
  }

  absl::Status status() const override { return mixer_.status(); }

 private:
  int layers() const { return static_cast<int>(model_.layers.size()); }

  void Embed(const Batch& batch) {
    backend_.Lookup({.table = model_.embeddings.tokens,
                     .ids = batch.tokens,
                     .tokens = batch.count,
                     .out = residual_[0]});
    if (model_.traits.positions != Positions::kLearned) return;
    backend_.Lookup({.table = model_.position_table,
                     .ids = batch.position,
                     .consecutive = true,
                     .tokens = batch.count,
                     .combine = Combine::kAdd,
                     .out = residual_[0]});
  }

  // These two add their results for the tokens from `first`.
  void AddAttention(const Batch& batch, int index, int first) {
    const SelfAttention& attention = model_.layers[index].attention;
    attention.Run(backend_, batch, index, residual_[0], rope_, caches_[index], qkv_[0],
                  attended_[0]);
    if (first == batch.count) return;
    backend_.Project(
        {attended_[first], batch.count - first, attended_.width, {}, InAttention(batch, index)},
        {{Into(residual_[first], attention.output, Combine::kAdd)}});
  }

  void AddFeedForward(const Batch& batch, int index, int first) {
    const Layer& layer = model_.layers[index];
    const int count = batch.count - first;
    float* residual = residual_[first];
    const ProjectionInput input = {residual, count, model_.width, layer.feed_forward_norm,
                                   InAttention(batch, index)};
    const Fault fault = InFeedForward(batch, index);
    if (!layer.experts)
      return layer.dense.Run(backend_, input, fault, hidden_[0], Combine::kAdd, residual);
    backend_.Project(input, {{mixer_.Router(*layer.experts)}});
    mixer_.Route(*layer.experts, count, batch.tokens + first, fault);
    mixer_.AddTo(residual, *layer.experts, input, fault);
  }

  const Weights& model_;
  Backend& backend_;
  TokenRows residual_, qkv_, attended_, hidden_;
  ExpertMixer mixer_;
  Rope rope_;
  std::vector<KvCache> caches_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> LoadTransformer(const TransformerTraits& traits,
                                                       const ModelFile& file, Backend& backend,
                                                       const ModelOptions& /*options*/) {
  return LoadModel<Pass>(file, backend, [&](Hyperparameters& keys, WeightLoader& weights) {
    return LoadWeights(traits, keys, weights);
  });
}

}  // namespace assay
