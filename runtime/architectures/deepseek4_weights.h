#pragma once

#include <optional>
#include <vector>

#include "runtime/architectures/experts.h"
#include "runtime/architectures/parts.h"

namespace assay::deepseek4 {

// Layers with this ratio have overlapping rows, and an indexer that chooses among them.
constexpr int kIndexedRatio = 4;

struct Sizes {
  int width = 0;
  int heads = 0;
  int head_size = 0;
  int query_rank = 0;
  int groups = 0;
  int group_rank = 0;
  int window = 0;
  int index_heads = 0;
  int index_size = 0;
  int top_k = 0;
  int shared_hidden = 0;
  int streams = 0;
  int sinkhorn_rounds = 0;
  float epsilon = 0;
  float stream_epsilon = 0;
  ExpertSizes experts;

  int query_width() const { return heads * head_size; }
};

// See MixStreamsOp.
struct StreamMixer {
  const float* weights = nullptr;
  const float* base = nullptr;
  std::vector<float> scales;
};

// See RowWriter.
struct Compressor {
  Linear values, gates;
  const float* gate_bias = nullptr;
  Norm norm;
};

struct Indexer {
  Linear queries, weights;
  Compressor compressor;
};

struct Layer {
  int ratio = 0;
  StreamMixer attention_mixer, feed_forward_mixer;
  Norm attention_norm, query_norm, row_norm, feed_forward_norm;
  Linear query_down, query_up, row, output_groups, output;
  const float* sinks = nullptr;
  std::optional<Compressor> compressor;
  std::optional<Indexer> indexer;
  FeedForward shared;
  ExpertLayer routed;
};

struct Weights {
  Sizes sizes;
  int context_length = 0;
  bool simulates = false;
  std::vector<double> window_frequencies, compressed_frequencies;
  Horizons horizons;
  ExpertStore experts;
  Embeddings embeddings;
  StreamMixer output_mixer;
  std::vector<Layer> layers;
};

Weights LoadWeights(Hyperparameters& keys, WeightLoader& weights, const ModelOptions& options);

}  // namespace assay::deepseek4
