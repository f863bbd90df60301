// Gemma 4: sliding and global layers, of which the last ones read earlier layers' caches, and an
// embedding of the token for each layer.

#include "runtime/architectures/gemma4.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/float_mode.h"
#include "runtime/architectures/parts.h"
#include "runtime/architectures/self_attention.h"
#include "runtime/feed_forward.h"
#include "runtime/rope.h"

namespace assay {
namespace {

enum Kind { kGlobal, kSliding };

struct Layer {
  Kind kind = kGlobal;
  int cache = 0;  // The layer that writes it.
  int hidden = 0;
  SelfAttention attention;
  Norm after_attention, before_feed_forward, after_feed_forward, after_embedding;
  FeedForward feed_forward;
  Linear embedding_gate, embedding_projection;
  float scale = 1;
};

struct Weights {
  int context_length = 0;
  int width = 0;
  int layer_width = 0;  // Of each layer's embedding. Zero if there are none.
  int writing_layers = 0;
  float epsilon = 0;
  float softcap = 0;
  std::array<std::vector<double>, 2> rope_frequencies;  // By Kind.
  Horizons horizons;
  Embeddings embeddings;
  Matrix layer_table;
  Linear layer_projection;
  Norm layer_norm;
  std::vector<Layer> layers;

  int layer_count() const { return static_cast<int>(layers.size()); }
};

void ReadLayerSizes(Hyperparameters& keys, WeightLoader& weights, Weights& model) {
  const int count = model.layer_count();
  const std::vector<int> sliding = keys.PerLayer("attention.sliding_window_pattern", count, 0);
  const std::vector<int> hidden = keys.PerLayer("feed_forward_length", count);
  const std::vector<int> heads = keys.PerLayer("attention.head_count", count);
  const std::vector<int> kv_heads = keys.PerLayer("attention.head_count_kv", count);
  const int window = keys.Size("attention.sliding_window");
  model.horizons.window = window;
  const std::string suffixes[] = {"", "_swa"};
  int writers[] = {-1, -1};
  for (int index = 0; index < count && keys.status().ok(); ++index) {
    Layer& layer = model.layers[index];
    layer.kind = sliding[index] != 0 ? kSliding : kGlobal;
    layer.hidden = hidden[index];
    const std::string& suffix = suffixes[layer.kind];
    HeadSizes& sizes = layer.attention.sizes;
    sizes = {heads[index], kv_heads[index], keys.Size("attention.key_length" + suffix),
             layer.kind == kSliding ? window : 0};
    if (writers[layer.kind] < 0) {
      model.rope_frequencies[layer.kind] =
          ReadRopeFrequencies(keys, weights, sizes.head_size, suffix);
    }
    if (index < model.writing_layers) writers[layer.kind] = index;
    layer.cache = writers[layer.kind];
    keys.Require(layer.cache >= 0, "attention.shared_kv_layers",
                 absl::StrFormat("leaves layer %d no cache of its kind to read", index));
    if (layer.cache >= 0) sizes.kv_heads = kv_heads[layer.cache];
    sizes.Check(keys, suffix);
  }
}

void LoadLayer(const Weights& model, int index, const float* ones, WeightLoader& weights,
               Layer& layer) {
  const std::string prefix = absl::StrCat("blk.", index, ".");
  const auto linear = [&](const char* name, int columns, int rows) {
    return weights.LoadLinear(prefix + name, columns, rows);
  };
  const auto norm = [&](const char* name, int size) {
    return weights.LoadNorm(prefix + name, size, model.epsilon);
  };
  SelfAttention& attention = layer.attention;
  const HeadSizes& sizes = attention.sizes;
  attention.norm = norm("attn_norm", model.width);
  attention.qkv = {linear("attn_q", model.width, sizes.query_width())};
  attention.query_norm = norm("attn_q_norm", sizes.head_size);
  if (layer.cache == index) {
    const Linear key = linear("attn_k", model.width, sizes.kv_width());
    const bool has_value = weights.Has(prefix + "attn_v.weight");
    attention.qkv.push_back(key);
    attention.qkv.push_back(has_value ? linear("attn_v", model.width, sizes.kv_width()) : key);
    attention.key_norm = norm("attn_k_norm", sizes.head_size);
    attention.value_norm = {.weight = ones, .epsilon = model.epsilon};
  } else {
    for (const char* unused : {"attn_k", "attn_v"}) weights.Ignore(prefix + unused);
  }
  attention.output = linear("attn_output", sizes.query_width(), model.width);
  layer.after_attention = norm("post_attention_norm", model.width);

  layer.before_feed_forward = norm("ffn_norm", model.width);
  layer.feed_forward = LoadGatedFeedForward(weights, prefix, "", model.width, layer.hidden);
  layer.feed_forward.activation = Activation::kGelu;
  layer.after_feed_forward = norm("post_ffw_norm", model.width);
  if (model.layer_width > 0) {
    layer.embedding_gate = linear("inp_gate", model.width, model.layer_width);
    layer.embedding_projection = linear("proj", model.layer_width, model.width);
    layer.after_embedding = norm("post_norm", model.width);
  }
  if (const std::string name = prefix + "layer_output_scale.weight"; weights.Has(name)) {
    layer.scale = weights.ReadFloats(name, 1).front();
  }
}

Weights LoadWeights(Hyperparameters& keys, WeightLoader& weights) {
  const ScopedDefaultFloatMode float_mode;
  Weights model;
  keys.RequireAbsentOr("expert_count", 0);
  model.layers.resize(keys.Layers());
  model.context_length = keys.ContextLength();
  model.width = keys.Size("embedding_length");
  model.layer_width = keys.SizeOrZero("embedding_length_per_layer_input");
  keys.RequireAtMost("embedding_length_per_layer_input", model.layer_width,
                     Hyperparameters::kMaxSize / model.layer_count());
  model.writing_layers = model.layer_count() - keys.SizeOrZero("attention.shared_kv_layers");
  model.epsilon = keys.Positive("attention.layer_norm_rms_epsilon");
  model.softcap = keys.PositiveOrZero("final_logit_softcapping");
  ReadLayerSizes(keys, weights, model);
  if (!keys.status().ok()) return model;

  model.embeddings = LoadEmbeddings(weights, model.width, model.epsilon);
  if (const int all = model.layer_width * model.layer_count(); all > 0) {
    model.layer_table =
        weights.LoadTable("per_layer_token_embd", all, model.embeddings.tokens.rows);
    model.layer_projection = weights.LoadLinear("per_layer_model_proj", model.width, all);
    // The norm's input is meant to be divided by the root of the width, which comes to this.
    model.layer_norm = weights.LoadNorm("per_layer_proj_norm", model.layer_width,
                                        model.epsilon * static_cast<float>(model.width));
  }
  const float* ones = weights.arena().Copy(std::vector(kMaxHeadSize, 1.0F));
  for (int index = 0; index < model.layer_count() && weights.ok(); ++index) {
    LoadLayer(model, index, ones, weights, model.layers[index]);
  }
  return model;
}

template <typename Size>
int Widest(const Weights& model, Size size) {
  return size(std::ranges::max(model.layers, {}, size));
}

float Root(int size) {
  const ScopedDefaultFloatMode float_mode;
  return std::sqrt(static_cast<float>(size));
}

class Pass final : public ForwardPass {
 public:
  Pass(const Weights& model, Arena& arena, const ContextLimits& limits)
      : model_(model),
        backend_(arena.backend()),
        residual_(arena, limits, model.width),
        branch_(arena, limits, model.width),
        qkv_(arena, limits,
             Widest(model, [](const Layer& l) { return l.attention.sizes.qkv_width(); })),
        attended_(arena, limits, qkv_.width),
        hidden_(arena, limits, Widest(model, [](const Layer& l) { return l.hidden; })),
        layer_inputs_(arena, limits, model.layer_table.columns),
        projected_(arena, limits, model.layer_table.columns) {
    for (const Kind kind : {kGlobal, kSliding}) {
      ropes_[kind] = NewRope(arena, model.rope_frequencies[kind], limits.capacity, false);
    }
    for (int index = 0; index < model.writing_layers; ++index) {
      const bool fine = std::ranges::any_of(model.layers, [&](const Layer& reader) {
        return reader.cache == index && reader.attention.NeedsFineValues();
      });
      caches_.push_back(model.layers[index].attention.NewCache(arena, limits, fine));
      Count(backend_.CacheBytes(caches_.back().shape),
            caches_.back().shape.capacity < limits.capacity);
    }
  }

  void RunLayers(const Batch& batch) override {
    Embed(batch);
    for (int index = 0; index < model_.writing_layers; ++index) {
      AddAttention(batch, index, 0);
      AddFeedForward(batch, index, 0);
    }
    // The other layers feed nothing but logits.
    if (batch.first_output == batch.count) return;
    for (int index = model_.writing_layers; index < model_.layer_count(); ++index) {
      AddAttention(batch.Outputs(), index, batch.first_output);
      AddFeedForward(batch.Outputs(), index, batch.first_output);
    }
  }

  int blocks() const override { return BlockCount(model_.layer_count()); }

  void RunBlock(const Batch& batch, int block) override {
    if (block == 0) return Embed(batch);
    IsAttentionBlock(block) ? AddAttention(batch, LayerOfBlock(block), 0)
                            : AddFeedForward(batch, LayerOfBlock(block), 0);
  }

  std::vector<std::span<std::byte>> Carried() const override {
    std::vector<std::span<std::byte>> carried = {residual_.bytes(), layer_inputs_.bytes()};
    for (int index = 0; index < model_.writing_layers; ++index) {
      const auto readers = std::span(model_.layers).subspan(model_.writing_layers);
      if (std::ranges::count(readers, index, &Layer::cache) == 0) continue;
      carried.emplace_back(caches_[index].data, backend_.CacheBytes(caches_[index].shape));
    }
    return carried;
  }

  void RunHead(const Batch& batch, int first, int count, float* logits) override {
    const Embeddings& ends = model_.embeddings;
    Projection output = Into(logits, ends.output);
    if (model_.softcap > 0) output.activation = Activation::kSoftcap;
    output.limit = model_.softcap;
    backend_.Project({residual_[first], count, model_.width, ends.output_norm,
                      BeforeLayer(batch, model_.layer_count())},
                     {{output}});
  }

 private:
  void Embed(const Batch& batch) {
    const auto look_up = [&](const Matrix& table, int size, float* out) {
      backend_.Lookup({.table = table,
                       .ids = batch.tokens,
                       .tokens = batch.count,
                       .scale = Root(size),
                       .out = out});
    };
    look_up(model_.embeddings.tokens, model_.width, residual_[0]);
    if (model_.layer_width == 0) return;
    look_up(model_.layer_table, model_.layer_width, layer_inputs_[0]);
    const Fault fault = BeforeLayer(batch, 0);
    backend_.Project({residual_[0], batch.count, model_.width, {}, fault},
                     {{Into(projected_[0], model_.layer_projection)}});
    backend_.Normalize({{projected_[0], batch.count * model_.layer_count(), model_.layer_width,
                         model_.layer_norm, fault},
                        Combine::kAdd,
                        InverseRoot(2),
                        layer_inputs_[0]});
  }

  // Here and below, the batch's tokens are rows `first` onwards of the residual.
  void AddBranch(const Batch& batch, int first, const Norm& norm, Fault fault, float scale) {
    backend_.Normalize({{branch_[0], batch.count, model_.width, norm, fault},
                        Combine::kAdd,
                        scale,
                        residual_[first]});
  }

  void AddAttention(const Batch& batch, int index, int first) {
    const Layer& layer = model_.layers[index];
    const SelfAttention& attention = layer.attention;
    const Fault fault = InAttention(batch, index);
    attention.Run(backend_, batch, index, residual_[first], ropes_[layer.kind],
                  caches_[layer.cache], qkv_[0], attended_[0]);
    backend_.Project({attended_[0], batch.count, attention.sizes.query_width(), {}, fault},
                     {{Into(branch_[0], attention.output)}});
    AddBranch(batch, first, layer.after_attention, fault, 1);
  }

  void AddFeedForward(const Batch& batch, int index, int first) {
    const Layer& layer = model_.layers[index];
    const float* residual = residual_[first];
    const auto input = [&](const float* values, int columns, const Norm& norm, Fault fault) {
      return ProjectionInput{values, batch.count, columns, norm, fault};
    };
    const Fault fault = InFeedForward(batch, index);
    layer.feed_forward.Run(
        backend_,
        input(residual, model_.width, layer.before_feed_forward, InAttention(batch, index)), fault,
        hidden_[0], Combine::kReplace, branch_[0]);
    const bool ends = model_.layer_width == 0;
    AddBranch(batch, first, layer.after_feed_forward, fault, ends ? layer.scale : 1);
    if (ends) return;

    ProjectionInput gated = input(layer_inputs_[first] + int64_t{index} * model_.layer_width,
                                  model_.layer_width, {}, fault);
    gated.stride = layer_inputs_.width;
    Projection gate = Into(layer_inputs_[first] + int64_t{index} * model_.layer_width,
                           layer.embedding_gate, Combine::kMultiply, Activation::kGelu);
    gate.out_stride = layer_inputs_.width;
    backend_.Project(input(residual, model_.width, {}, fault), {{gate}});
    backend_.Project(gated, {{Into(branch_[0], layer.embedding_projection)}});
    AddBranch(batch, first, layer.after_embedding, fault, layer.scale);
  }

  const Weights& model_;
  Backend& backend_;
  TokenRows residual_, branch_, qkv_, attended_, hidden_, layer_inputs_, projected_;
  std::array<Rope, 2> ropes_;
  std::vector<KvCache> caches_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> LoadGemma4(const ModelFile& file, Backend& backend,
                                                  const ModelOptions& /*options*/) {
  return LoadModel<Pass>(file, backend, LoadWeights);
}

}  // namespace assay
