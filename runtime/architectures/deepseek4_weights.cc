// Keys that lucebox lets a file leave out take the values of V4 Flash, as they do there.

#include "runtime/architectures/deepseek4_weights.h"

#include <bit>

#include "runtime/rope.h"

namespace assay::deepseek4 {
namespace {

struct LayerSettings {
  std::vector<int> ratios;
  std::vector<float> routed_limits, shared_limits;
  int hashed = 0;
};

Sizes ReadSizes(Hyperparameters& keys) {
  const auto limited = [&](const char* key, int limit) {
    const int size = keys.Size(key);
    keys.RequireAtMost(key, size, limit);
    return std::min(size, limit);
  };
  Sizes sizes = {.width = limited("embedding_length", Hyperparameters::kMaxSize / kMaxStreams),
                 .heads = limited("attention.head_count", kMaxHeads),
                 .head_size = limited("attention.key_length", kMaxHeadSize),
                 .query_rank = keys.Size("attention.q_lora_rank"),
                 .groups = limited("attention.output_group_count", kMaxExperts),
                 .group_rank = limited("attention.output_lora_rank", 1 << 16),
                 .window = keys.Size("attention.sliding_window"),
                 .index_heads = limited("attention.indexer.head_count", kMaxIndexHeads),
                 .index_size = limited("attention.indexer.key_length", kMaxIndexSize),
                 .top_k = limited("attention.indexer.top_k", 1 << 16),
                 .streams = limited("hyper_connection.count", kMaxStreams),
                 .sinkhorn_rounds = limited("hyper_connection.sinkhorn_iterations", 1000),
                 .epsilon = keys.Positive("attention.layer_norm_rms_epsilon", 1e-6F),
                 .stream_epsilon = keys.Positive("hyper_connection.epsilon", 1e-6F)};
  sizes.experts = ReadExpertSizes(keys, sizes.width, std::nullopt, Scoring::kSqrtSoftplus, 1.5F);
  keys.Require(sizes.experts.experts > 0, "expert_count", "is missing or zero");
  sizes.shared_hidden = sizes.experts.hidden * limited("expert_shared_count", 64);
  keys.RequireAbsentOr("attention.head_count_kv", 1);
  keys.RequireAbsentOr("attention.value_length", sizes.head_size);
  keys.Require(sizes.query_width() % sizes.groups == 0, "attention.output_group_count",
               absl::StrFormat("is %d, which does not divide the heads' channels", sizes.groups));
  keys.Require(sizes.head_size % 2 == 0, "attention.key_length", "is odd");
  keys.Require(sizes.index_size % 2 == 0, "attention.indexer.key_length", "is odd");
  return sizes;
}

// llama.cpp counts draft blocks among the layers. ds4's files have the key without the blocks.
int CountLayers(Hyperparameters& keys, WeightLoader& weights) {
  const int all = keys.Layers();
  const int trunk = all - keys.SizeOrZero("nextn_predict_layers");
  if (trunk < 1 || !weights.Has(absl::StrCat("blk.", trunk, ".nextn.eh_proj.weight"))) return all;
  for (int index = trunk; index < all; ++index) weights.Ignore(absl::StrCat("blk.", index, "."));
  return trunk;
}

LayerSettings ReadLayerSettings(Hyperparameters& keys, int layers) {
  LayerSettings settings = {.hashed = keys.SizeOrZero("hash_layer_count")};
  if (const char* key = "attention.compress_ratios"; keys.Has(key)) {
    settings.ratios = keys.PerLayer(key, layers, 0);
    keys.RequireAtMost(key, std::ranges::max(settings.ratios), 4096);
    keys.Require(std::ranges::count(settings.ratios, 1) == 0, key, "has a ratio of 1");
  } else {
    for (int i = 0; i < layers; ++i)
      settings.ratios.push_back(i < 2 ? 0 : i % 2 == 0 ? kIndexedRatio : 128);
  }
  settings.routed_limits = keys.FloatPerLayer("swiglu_clamp_exp", std::vector(layers, 10.0F));
  settings.shared_limits = keys.FloatPerLayer("swiglu_clamp_shexp", settings.routed_limits);
  return settings;
}

void ReadRopes(Hyperparameters& keys, Weights& model) {
  const int dimensions =
      ReadRopeDimensions(keys, std::min(model.sizes.head_size, model.sizes.index_size));
  // A file that llama.cpp can load has the gating key, and means no scaling if it names none.
  const float usual_factor = keys.Has("expert_gating_func") ? 1 : 16;
  const std::string type = keys.Text("rope.scaling.type", "yarn");
  keys.Require(type == "yarn" || type == "none", "rope.scaling.type",
               absl::StrFormat("is '%s', which Assay cannot run", type));
  const Yarn yarn = {
      .factor = type == "none" ? 1 : keys.Positive("rope.scaling.factor", usual_factor),
      .original_context = keys.Size("rope.scaling.original_context_length", 65536),
      .beta_fast = keys.Positive("rope.scaling.yarn_beta_fast", 32.0F),
      .beta_slow = keys.Positive("rope.scaling.yarn_beta_slow", 1.0F)};
  model.window_frequencies = YarnFrequencies(keys, "rope.freq_base", 10000, dimensions, {});
  model.compressed_frequencies =
      YarnFrequencies(keys, "attention.compress_rope_freq_base", 160000, dimensions, yarn);
}

class LayerLoader {
 public:
  LayerLoader(const Sizes& sizes, WeightLoader& weights, std::string prefix)
      : sizes_(sizes), weights_(weights), prefix_(std::move(prefix)) {}

  StreamMixer Mixer(const std::string& stem, bool last) {
    const int mixes = MixStreamsOp{.count = sizes_.streams, .last = last}.mixes();
    return {Floats(stem + "_fn", sizes_.streams * sizes_.width, mixes),
            Floats(stem + "_base", mixes),
            weights_.ReadFloats(prefix_ + stem + "_scale.weight", last ? 1 : 3)};
  }

  void LoadAttention(Layer& layer) {
    layer.attention_mixer = Mixer("hc_attn", false);
    layer.attention_norm = NormOf("attn_norm", sizes_.width);
    layer.query_down = LinearOf("attn_q_a", sizes_.width, sizes_.query_rank);
    layer.query_norm = NormOf("attn_q_a_norm", sizes_.query_rank);
    layer.query_up = LinearOf("attn_q_b", sizes_.query_rank, sizes_.query_width());
    layer.row = LinearOf("attn_kv", sizes_.width, sizes_.head_size);
    layer.row_norm = NormOf("attn_kv_a_norm", sizes_.head_size);
    layer.sinks = Floats("attn_sinks", sizes_.heads);
    layer.output_groups = {weights_.LoadStack(prefix_ + "attn_output_a",
                                              sizes_.query_width() / sizes_.groups,
                                              sizes_.group_rank, Members::All(sizes_.groups))};
    layer.output = LinearOf("attn_output_b", sizes_.groups * sizes_.group_rank, sizes_.width);
    if (layer.ratio == 0) return;
    layer.compressor = CompressorOf("attn_compressor", sizes_.head_size, layer.ratio);
    if (layer.ratio != kIndexedRatio) return;
    layer.indexer = {
        LinearOf("indexer.attn_q_b", sizes_.query_rank, sizes_.index_heads * sizes_.index_size),
        LinearOf("indexer.proj", sizes_.width, sizes_.index_heads),
        CompressorOf("indexer_compressor", sizes_.index_size, layer.ratio)};
  }

  void LoadExperts(const LayerSettings& settings, int index, int vocabulary, ExpertStore& store,
                   Layer& layer) {
    const ExpertSizes& experts = sizes_.experts;
    layer.feed_forward_mixer = Mixer("hc_ffn", false);
    layer.feed_forward_norm = NormOf("ffn_norm", sizes_.width);
    layer.shared =
        LoadGatedFeedForward(weights_, prefix_, "_shexp", sizes_.width, sizes_.shared_hidden);
    layer.shared.limit = settings.shared_limits[index];
    layer.routed = LoadExpertLayer(weights_, prefix_, store, settings.routed_limits[index]);
    const std::string bias = prefix_ + "exp_probs_b.bias";
    if (index < settings.hashed) {
      layer.routed.table = weights_.LoadIndices(prefix_ + "ffn_gate_tid2eid.weight", experts.slots,
                                                vocabulary, experts.experts);
    } else if (weights_.Has(bias)) {
      layer.routed.bias = weights_.LoadFloats(bias, experts.experts);
    }
    // A table overrides the bias, and another bias serves images.
    weights_.Ignore(prefix_ + "exp_probs_b");
  }

 private:
  Linear LinearOf(const std::string& stem, int columns, int rows) {
    return weights_.LoadLinear(prefix_ + stem, columns, rows);
  }
  Norm NormOf(const std::string& stem, int size) {
    return weights_.LoadNorm(prefix_ + stem, size, sizes_.epsilon);
  }
  const float* Floats(const std::string& stem, int columns, int rows = 1) {
    return weights_.LoadFloats(prefix_ + stem + ".weight", columns, rows);
  }

  Compressor CompressorOf(const std::string& stem, int size, int ratio) {
    const int width = ratio == kIndexedRatio ? 2 * size : size;
    return {LinearOf(stem + "_kv", sizes_.width, width),
            LinearOf(stem + "_gate", sizes_.width, width), Floats(stem + "_ape", width, ratio),
            NormOf(stem + "_norm", size)};
  }

  const Sizes& sizes_;
  WeightLoader& weights_;
  std::string prefix_;
};

}  // namespace

Weights LoadWeights(Hyperparameters& keys, WeightLoader& weights, const ModelOptions& options) {
  Weights model = {.sizes = ReadSizes(keys),
                   .context_length = keys.ContextLength(1 << 20),
                   .simulates = options.simulate_low_precision};
  const Sizes& sizes = model.sizes;
  keys.Require(!model.simulates || std::has_single_bit(static_cast<unsigned>(sizes.index_size)),
               "attention.indexer.key_length", "must be a power of two to simulate FP4");
  const int layers = CountLayers(keys, weights);
  const LayerSettings settings = ReadLayerSettings(keys, layers);
  ReadRopes(keys, model);
  if (!keys.status().ok()) return model;

  const bool indexed = std::ranges::count(settings.ratios, kIndexedRatio) > 0;
  model.horizons = {sizes.window, indexed ? kIndexedRatio * (sizes.top_k + 1) : 0};
  model.experts = ExpertStore(sizes.experts);
  model.embeddings = LoadEmbeddings(weights, sizes.width, sizes.epsilon);
  model.output_mixer = LayerLoader(sizes, weights, "").Mixer("output_hc", true);
  for (int index = 0; index < layers && weights.ok(); ++index) {
    LayerLoader loader(sizes, weights, absl::StrCat("blk.", index, "."));
    Layer& layer = model.layers.emplace_back(Layer{.ratio = settings.ratios[index]});
    loader.LoadAttention(layer);
    loader.LoadExperts(settings, index, model.embeddings.tokens.rows, model.experts, layer);
  }
  return model;
}

}  // namespace assay::deepseek4
