#include "runtime/architectures/transformer.h"

#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/float_mode.h"
#include "kernels/blocks/block_types.h"
#include "runtime/architectures/transformer_weights.h"
#include "runtime/rope.h"

namespace assay {
namespace {

// A fault is charged to the stage that made the faulty input: the embedding, then each layer's
// attention and feed-forward block in turn.
int32_t AttentionSite(int layer) { return 1 + 2 * layer; }
int32_t FeedForwardSite(int layer) { return 2 + 2 * layer; }

Projection Into(float* out, const Linear& linear, Combine combine = Combine::kReplace,
                Activation activation = Activation::kNone) {
  return {linear.matrix, linear.bias, activation, combine, out, linear.matrix.rows};
}

class TransformerPass final : public ForwardPass {
 public:
  TransformerPass(const TransformerWeights& model, Backend& backend, ContextLimits limits)
      : model_(model), sizes_(model.sizes), backend_(backend), limits_(limits), arena_(backend) {
    const ScopedDefaultFloatMode float_mode;
    attention_scale_ = 1 / std::sqrt(static_cast<float>(sizes_.head_size));
  }

  absl::Status Allocate() {
    const size_t batch = limits_.batch;
    ASSAY_ASSIGN_OR_RETURN(residual_, arena_.Allocate<float>(batch * sizes_.width));
    ASSAY_ASSIGN_OR_RETURN(qkv_, arena_.Allocate<float>(batch * sizes_.qkv_width()));
    ASSAY_ASSIGN_OR_RETURN(attended_, arena_.Allocate<float>(batch * sizes_.query_width()));
    ASSAY_ASSIGN_OR_RETURN(hidden_, arena_.Allocate<float>(batch * sizes_.hidden));
    ASSAY_ASSIGN_OR_RETURN(rope_.table,
                           arena_.Copy(RopeTable(model_.rope_frequencies, limits_.capacity)));
    rope_.dimensions = 2 * static_cast<int>(model_.rope_frequencies.size());
    rope_.adjacent = model_.traits.positions == Positions::kRopeAdjacent;
    for (const TransformerLayer& layer : model_.layers) {
      const size_t bytes = backend_.CacheBytes(CacheShapeOf(layer));
      ASSAY_ASSIGN_OR_RETURN(caches_.emplace_back(), arena_.Allocate<std::byte>(bytes));
      cache_bytes_ += bytes;
    }
    return absl::OkStatus();
  }

  void RunLayers(const Batch& batch) override {
    Embed(batch);
    for (int layer = 0; layer < sizes_.layers; ++layer) {
      Attend(batch, layer);
      // The last layer's results feed nothing but logits.
      const int first = layer + 1 == sizes_.layers ? batch.first_output : 0;
      if (first < batch.count) FinishLayer(batch, layer, first);
    }
  }

  void RunHead(const Batch& batch, int first, int count, float* logits) override {
    const Fault fault = {batch.fault, FeedForwardSite(sizes_.layers - 1)};
    backend_.Project({Residual(first), count, sizes_.width, model_.output_norm, fault},
                     {{Into(logits, model_.output)}});
  }

  size_t cache_bytes() const override { return cache_bytes_; }

  std::string DescribeFault(int32_t site) const override {
    if (site == 0) return "the embedding";
    const int layer = (site - 1) / 2;
    return absl::StrFormat("the %s of layer %d",
                           site == AttentionSite(layer) ? "attention" : "feed-forward block",
                           layer);
  }

 private:
  float* Residual(int64_t token) const { return residual_ + token * sizes_.width; }

  // Values keep one limb where attention's result is about to be rounded more coarsely still.
  CacheShape CacheShapeOf(const TransformerLayer& layer) const {
    return {
        .capacity = limits_.capacity,
        .kv_heads = sizes_.kv_heads,
        .head_size = sizes_.head_size,
        .fine_values = FormOf(layer.attention_output.matrix.type).family != Family::kSuperBlock};
  }

  void Embed(const Batch& batch) {
    backend_.Lookup({.table = model_.token_table,
                     .ids = batch.tokens,
                     .tokens = batch.count,
                     .out = residual_});
    if (model_.traits.positions != Positions::kLearned) return;
    backend_.Lookup({.table = model_.position_table,
                     .ids = batch.position,
                     .consecutive = true,
                     .tokens = batch.count,
                     .combine = Combine::kAdd,
                     .out = residual_});
  }

  void Attend(const Batch& batch, int index) {
    const TransformerLayer& layer = model_.layers[index];
    absl::InlinedVector<Projection, 3> projections;
    float* out = qkv_;
    for (const Linear& part : layer.qkv) {
      projections.push_back(Into(out, part));
      projections.back().out_stride = sizes_.qkv_width();
      out += part.matrix.rows;
    }
    const Fault input_fault = {batch.fault, AttentionSite(index) - 1};
    backend_.Project({residual_, batch.count, sizes_.width, layer.attention_norm, input_fault},
                     projections);
    backend_.Attend({.qkv = qkv_,
                     .tokens = batch.count,
                     .position = batch.position,
                     .heads = sizes_.heads,
                     .window = sizes_.window,
                     .scale = attention_scale_,
                     .query_norm = layer.query_norm,
                     .key_norm = layer.key_norm,
                     .rope = rope_,
                     .shape = CacheShapeOf(layer),
                     .cache = caches_[index],
                     .out = attended_,
                     .fault = {batch.fault, AttentionSite(index)}});
  }

  // Adds attention's result and then the feed-forward block's, for the tokens from `first`.
  void FinishLayer(const Batch& batch, int index, int first) {
    const TransformerLayer& layer = model_.layers[index];
    const int count = batch.count - first;
    float* residual = Residual(first);
    const Fault attention_fault = {batch.fault, AttentionSite(index)};
    const float* attended = attended_ + int64_t{first} * sizes_.query_width();
    backend_.Project({attended, count, sizes_.query_width(), {}, attention_fault},
                     {{Into(residual, layer.attention_output, Combine::kAdd)}});

    const ProjectionInput input = {residual, count, sizes_.width, layer.feed_forward_norm,
                                   attention_fault};
    const Activation activation = model_.traits.activation;
    if (model_.traits.gated) {
      backend_.Project(input, {{Into(hidden_, layer.gate, Combine::kReplace, activation),
                                Into(hidden_, layer.up, Combine::kMultiply)}});
    } else {
      backend_.Project(input, {{Into(hidden_, layer.up, Combine::kReplace, activation)}});
    }
    backend_.Project({hidden_, count, sizes_.hidden, {}, {batch.fault, FeedForwardSite(index)}},
                     {{Into(residual, layer.down, Combine::kAdd)}});
  }

  const TransformerWeights& model_;
  const TransformerSizes& sizes_;
  Backend& backend_;
  ContextLimits limits_;
  float attention_scale_ = 1;

  Arena arena_;
  float* residual_ = nullptr;  // [batch][width]
  float* qkv_ = nullptr;       // [batch][qkv_width]
  float* attended_ = nullptr;  // [batch][query_width]
  float* hidden_ = nullptr;    // [batch][hidden]
  Rope rope_;
  std::vector<std::byte*> caches_;
  size_t cache_bytes_ = 0;
};

class Transformer final : public Model {
 public:
  Transformer(Arena arena, TransformerWeights weights)
      : arena_(std::move(arena)), weights_(std::move(weights)) {}

  Backend& backend() const override { return arena_.backend(); }
  int vocabulary() const override { return weights_.token_table.rows; }
  int context_length() const override { return weights_.sizes.context; }

  absl::StatusOr<std::unique_ptr<ForwardPass>> NewPass(ContextLimits limits) const override {
    auto pass = std::make_unique<TransformerPass>(weights_, backend(), limits);
    ASSAY_RETURN_IF_ERROR(pass->Allocate());
    return pass;
  }

 private:
  Arena arena_;
  TransformerWeights weights_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> LoadTransformer(const TransformerTraits& traits,
                                                       const GgufReader& file, Backend& backend) {
  Arena arena(backend);
  ASSAY_ASSIGN_OR_RETURN(TransformerWeights weights, LoadTransformerWeights(traits, file, arena));
  return std::make_unique<Transformer>(std::move(arena), std::move(weights));
}

}  // namespace assay
