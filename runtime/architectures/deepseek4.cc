// DeepSeek V4: a residual of several streams, attention over a window and over compressed rows, and
// experts in every layer.

#include "runtime/architectures/deepseek4.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "kernels/arithmetic/latent.h"
#include "runtime/architectures/deepseek4_weights.h"
#include "runtime/rope.h"

namespace assay::deepseek4 {
namespace {

// A layer's writers, in this order as far as it has them.
enum Writer { kRecent, kCompressed, kIndex };

class Pass final : public ForwardPass {
 public:
  Pass(const Weights& model, Arena& arena, const ContextLimits& limits)
      : model_(model),
        sizes_(model.sizes),
        backend_(arena.backend()),
        streams_(arena, limits, sizes_.streams * sizes_.width),
        gains_(arena, limits, (1 + sizes_.streams) * sizes_.streams),
        input_(arena, limits, sizes_.width),
        update_(arena, limits, sizes_.width),
        low_queries_(arena, limits, sizes_.query_rank),
        queries_(arena, limits, sizes_.query_width()),
        index_queries_(arena, limits, sizes_.index_heads * sizes_.index_size),
        index_weights_(arena, limits, sizes_.index_heads),
        attended_(arena, limits, sizes_.query_width()),
        grouped_(arena, limits, sizes_.groups * sizes_.group_rank),
        hidden_(arena, limits, sizes_.shared_hidden),
        row_inputs_{{arena, limits, sizes_.head_size},
                    {arena, limits, 4 * sizes_.head_size},
                    {arena, limits, 4 * sizes_.index_size}},
        chosen_(arena.Allocate<int32_t>(size_t{1} * limits.batch * sizes_.top_k)),
        mixer_(model.experts, arena, limits) {
    const Rope ropes[] = {NewRope(arena, model.window_frequencies, limits.capacity, true),
                          NewRope(arena, model.compressed_frequencies, limits.capacity, true)};
    for (const Layer& layer : model.layers) {
      appends_.push_back(NewCaches(layer, arena, limits));
      appends_.back().rope = ropes[layer.ratio > 0 ? 1 : 0];
    }
  }

  void RunLayers(const Batch& batch) override {
    for (int block = 0; block < blocks() - 2; ++block) RunBlock(batch, block);
    const int last = layers() - 1;
    FillCaches(batch, last);
    // The last layer's results feed nothing but logits.
    if (batch.first_output == batch.count) return;
    Attend(batch.Outputs(), last, batch.first_output);
    RunFeedForward(batch.Outputs(), last, batch.first_output);
  }

  int blocks() const override { return BlockCount(layers()); }

  void RunBlock(const Batch& batch, int block) override {
    if (block == 0) {
      backend_.Lookup({.table = model_.embeddings.tokens,
                       .ids = batch.tokens,
                       .tokens = batch.count,
                       .out = update_[0]});
    } else if (IsAttentionBlock(block)) {
      FillCaches(batch, LayerOfBlock(block));
      Attend(batch, LayerOfBlock(block), 0);
    } else {
      RunFeedForward(batch, LayerOfBlock(block), 0);
    }
  }

  std::vector<std::span<std::byte>> Carried() const override {
    return {streams_.bytes(), gains_.bytes(), update_.bytes(), input_.bytes()};
  }

  void RunHead(const Batch& batch, int first, int count, float* logits) override {
    const Embeddings& ends = model_.embeddings;
    backend_.Project(
        {input_[first], count, sizes_.width, ends.output_norm, BeforeLayer(batch, layers())},
        {{Into(logits, ends.output)}});
  }

  absl::Status status() const override { return mixer_.status(); }

 private:
  int layers() const { return static_cast<int>(model_.layers.size()); }

  Simulation Simulated(Simulation simulation) const {
    return model_.simulates ? simulation : Simulation::kNone;
  }

  RowCache NewRows(Arena& arena, int capacity, int size, bool is_ring) {
    Count(RowCacheBytes(capacity, size), is_ring);
    return {arena.Allocate<std::byte>(RowCacheBytes(capacity, size)), capacity, size};
  }

  AppendRowsOp NewCaches(const Layer& layer, Arena& arena, const ContextLimits& limits) {
    const int recent = std::min(limits.RingFor(sizes_.window), limits.capacity);
    AppendRowsOp op = {.count = 1};
    op.writers[kRecent] = {.inputs = row_inputs_[kRecent][0],
                           .norm = layer.row_norm,
                           .simulation = Simulated(Simulation::kFp8),
                           .rows = NewRows(arena, recent, sizes_.head_size, true)};
    const auto add = [&](const Compressor& compressor, int size, Simulation simulation) {
      RowWriter& writer = op.writers[op.count];
      writer = {.inputs = row_inputs_[op.count++][0],
                .ratio = layer.ratio,
                .overlap = layer.ratio == kIndexedRatio,
                .gate_bias = compressor.gate_bias,
                .norm = compressor.norm,
                .simulation = Simulated(simulation),
                .rows = NewRows(arena, DivideUp(limits.capacity, layer.ratio), size, false)};
      writer.pending_capacity = writer.candidates() + std::min(limits.rewind, limits.capacity);
      const size_t floats = size_t{1} * writer.pending_capacity * writer.stride();
      writer.pending = arena.Allocate<float>(floats);
      Count(floats * sizeof(float), true);
    };
    if (layer.compressor) add(*layer.compressor, sizes_.head_size, Simulation::kFp8);
    if (layer.indexer) add(layer.indexer->compressor, sizes_.index_size, Simulation::kHadamardFp4);
    return op;
  }

  // From update_ to input_. The batch's tokens are rows `first` onwards.
  MixStreamsOp Mix(const StreamMixer& mixer, const Batch& batch, int first, Fault fault) const {
    MixStreamsOp op = {.tokens = batch.count,
                       .count = sizes_.streams,
                       .width = sizes_.width,
                       .update = update_[first],
                       .streams = streams_[first],
                       .gains = gains_[first],
                       .weights = mixer.weights,
                       .base = mixer.base,
                       .norm_epsilon = sizes_.epsilon,
                       .epsilon = sizes_.stream_epsilon,
                       .sinkhorn_rounds = sizes_.sinkhorn_rounds,
                       .out = input_[first],
                       .fault = fault};
    std::ranges::copy(mixer.scales, op.scales);
    return op;
  }

  // Also makes all else that attention takes straight from the layer's input.
  void FillCaches(const Batch& batch, int index) {
    const Layer& layer = model_.layers[index];
    MixStreamsOp mix = Mix(layer.attention_mixer, batch, 0, BeforeLayer(batch, index));
    mix.first = index == 0;
    backend_.MixStreams(mix);

    AppendRowsOp append = appends_[index];
    absl::InlinedVector<Projection, 7> projections = {Into(low_queries_[0], layer.query_down),
                                                      Into(row_inputs_[kRecent][0], layer.row)};
    const auto add = [&](const Compressor& compressor, Writer writer) {
      float* out = row_inputs_[writer][0];
      for (const Linear& half : {compressor.values, compressor.gates}) {
        projections.push_back(Into(out, half));
        projections.back().out_stride = append.writers[writer].stride();
        out += half.matrix.rows;
      }
    };
    if (layer.compressor) add(*layer.compressor, kCompressed);
    if (layer.indexer) {
      add(layer.indexer->compressor, kIndex);
      projections.push_back(Into(index_weights_[0], layer.indexer->weights));
    }
    backend_.Project({input_[0], batch.count, sizes_.width, layer.attention_norm, mix.fault},
                     projections);

    append.tokens = batch.count;
    append.position = batch.position;
    append.fault = InAttention(batch, index);
    backend_.AppendRows(append);
  }

  // Here and below, the batch's tokens are rows `first` onwards of what FillCaches() made.
  void Attend(const Batch& batch, int index, int first) {
    const Layer& layer = model_.layers[index];
    const AppendRowsOp& caches = appends_[index];
    const Fault fault = InAttention(batch, index);
    absl::InlinedVector<Projection, 2> queries = {Into(queries_[0], layer.query_up)};
    if (layer.indexer) queries.push_back(Into(index_queries_[0], layer.indexer->queries));
    backend_.Project({low_queries_[first], batch.count, sizes_.query_rank, layer.query_norm, fault},
                     queries);
    if (layer.indexer) {
      backend_.SelectRows({.queries = index_queries_[0],
                           .weights = index_weights_[first],
                           .tokens = batch.count,
                           .position = batch.position,
                           .heads = sizes_.index_heads,
                           .rope = caches.rope,
                           .simulation = caches.writers[kIndex].simulation,
                           .rows = caches.writers[kIndex].rows,
                           .ratio = layer.ratio,
                           .top_k = sizes_.top_k,
                           .chosen = chosen_,
                           .fault = fault});
    }
    backend_.AttendRows({.queries = queries_[0],
                         .tokens = batch.count,
                         .position = batch.position,
                         .heads = sizes_.heads,
                         .epsilon = sizes_.epsilon,
                         .scale = InverseRoot(sizes_.head_size),
                         .rope = caches.rope,
                         .sinks = layer.sinks,
                         .recent = caches.writers[kRecent].rows,
                         .window = sizes_.window,
                         .compressed = caches.writers[kCompressed].rows,
                         .ratio = layer.ratio,
                         .chosen = layer.indexer ? chosen_ : nullptr,
                         .top_k = sizes_.top_k,
                         .out = attended_[0],
                         .fault = fault});
    const Routes groups = {.slots = sizes_.groups, .own_inputs = true};
    backend_.Project(
        {attended_[0], batch.count, layer.output_groups.matrix.columns, {}, fault, groups},
        {{Into(grouped_[0], layer.output_groups)}});
    backend_.Project({grouped_[0], batch.count, grouped_.width, {}, fault},
                     {{Into(update_[first], layer.output)}});
  }

  void RunFeedForward(const Batch& batch, int index, int first) {
    const Layer& layer = model_.layers[index];
    backend_.MixStreams(Mix(layer.feed_forward_mixer, batch, first, InAttention(batch, index)));
    const ProjectionInput input = {input_[first], batch.count, sizes_.width,
                                   layer.feed_forward_norm, InAttention(batch, index)};
    const Fault fault = InFeedForward(batch, index);
    auto projections = layer.shared.Widening(hidden_[0]);
    projections.push_back(mixer_.Router(layer.routed));
    backend_.Project(input, projections);
    // A GPU reads these weights while it routes.
    layer.shared.Narrow(backend_, input, fault, hidden_[0], Combine::kReplace, update_[first]);
    mixer_.Route(layer.routed, batch.count, batch.tokens, fault);
    mixer_.AddTo(update_[first], layer.routed, input, fault);
    if (index + 1 < layers()) return;
    MixStreamsOp mix = Mix(model_.output_mixer, batch, first, fault);
    mix.last = true;
    backend_.MixStreams(mix);
  }

  const Weights& model_;
  const Sizes& sizes_;
  Backend& backend_;
  TokenRows streams_, gains_, input_, update_;
  TokenRows low_queries_, queries_, index_queries_, index_weights_, attended_, grouped_, hidden_;
  TokenRows row_inputs_[AppendRowsOp::kMaxWriters];
  int32_t* chosen_;
  ExpertMixer mixer_;
  std::vector<AppendRowsOp> appends_;  // Each layer's caches.
};

}  // namespace
}  // namespace assay::deepseek4

namespace assay {

absl::StatusOr<std::unique_ptr<Model>> LoadDeepSeek4(const ModelFile& file, Backend& backend,
                                                     const ModelOptions& options) {
  return LoadModel<deepseek4::Pass>(file, backend,
                                    [&](Hyperparameters& keys, WeightLoader& weights) {
                                      return deepseek4::LoadWeights(keys, weights, options);
                                    });
}

}  // namespace assay
