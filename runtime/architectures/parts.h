// What the architectures have in common.
#pragma once

#include <memory>
#include <utility>

#include "runtime/hyperparameters.h"
#include "runtime/model.h"
#include "runtime/weight_loader.h"

namespace assay {

// A fault is charged to the stage that made the faulty input: the embedding, then each layer's
// attention and feed-forward block in turn. Context names them.
inline Fault InAttention(const Batch& batch, int layer) { return {batch.fault, 1 + 2 * layer}; }
inline Fault InFeedForward(const Batch& batch, int layer) { return {batch.fault, 2 + 2 * layer}; }
inline Fault BeforeLayer(const Batch& batch, int layer) { return InFeedForward(batch, layer - 1); }

// The steps of ForwardPass::RunBlock() after the first are numbered as those stages are.
constexpr int BlockCount(int layers) { return 1 + 2 * layers; }
constexpr int LayerOfBlock(int block) { return (block - 1) / 2; }
constexpr bool IsAttentionBlock(int block) { return block % 2 == 1; }

// A row of activations for each token of a batch.
struct TokenRows {
  float* values = nullptr;
  int width = 0;
  int tokens = 0;

  TokenRows() = default;
  TokenRows(Arena& arena, const ContextLimits& limits, int width)
      : values(arena.Allocate<float>(size_t{1} * limits.batch * width)),
        width(width),
        tokens(limits.batch) {}

  float* operator[](int64_t token) const { return values + token * width; }
  std::span<std::byte> bytes() const {
    return std::as_writable_bytes(std::span(values, (*this)[tokens]));
  }
};

// The token table is the output matrix too, unless the file has another.
struct Embeddings {
  Matrix tokens;
  Norm output_norm;
  Linear output;
};

Embeddings LoadEmbeddings(WeightLoader& weights, int width, float epsilon, bool layer_norm = false);

// 1 / sqrt(size), whatever the caller's floating-point mode.
float InverseRoot(int size);

// `Weights` has `embeddings`, `context_length`, `horizons` and perhaps `experts`. `Pass` takes
// them, an arena for its memory and the limits.
template <typename Weights, typename Pass>
class ModelOf final : public Model {
 public:
  ModelOf(Arena arena, Weights weights) : arena_(std::move(arena)), weights_(std::move(weights)) {}

  Backend& backend() const override { return arena_.backend(); }
  int vocabulary() const override { return weights_.embeddings.tokens.rows; }
  int context_length() const override { return weights_.context_length; }
  Horizons horizons() const override { return weights_.horizons; }

  const ExpertStore* experts() const override {
    if constexpr (requires { weights_.experts; }) {
      if (weights_.experts.layers() > 0) return &weights_.experts;
    }
    return nullptr;
  }

  std::unique_ptr<ForwardPass> NewPass(Arena& arena, const ContextLimits& limits) const override {
    return std::make_unique<Pass>(weights_, arena, limits);
  }

 private:
  Arena arena_;
  Weights weights_;
};

// `load(keys, weights)` returns the Weights.
template <typename Pass, typename Load>
absl::StatusOr<std::unique_ptr<Model>> LoadModel(const ModelFile& file, Backend& backend,
                                                 Load load) {
  Arena arena(backend);
  Hyperparameters keys(file.source->metadata());
  WeightLoader weights(file, arena);
  auto loaded = load(keys, weights);
  ASSAY_RETURN_IF_ERROR(keys.status());
  ASSAY_RETURN_IF_ERROR(weights.Finish());
  auto model =
      std::make_unique<ModelOf<decltype(loaded), Pass>>(std::move(arena), std::move(loaded));
  model->set_keys_read(keys.keys_read());
  return model;
}

}  // namespace assay
