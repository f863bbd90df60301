#pragma once

#include <vector>

#include "runtime/architectures/transformer.h"
#include "runtime/weight_loader.h"

namespace assay {

struct TransformerSizes {
  int layers = 0;
  int context = 0;
  int width = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int hidden = 0;
  int window = 0;
  float epsilon = 0;

  int query_width() const { return heads * head_size; }
  int kv_width() const { return kv_heads * head_size; }
  int qkv_width() const { return query_width() + 2 * kv_width(); }
};

struct TransformerLayer {
  Norm attention_norm;
  std::vector<Linear> qkv;  // One matrix or three, whose outputs lie side by side.
  Norm query_norm, key_norm;
  Linear attention_output;
  Norm feed_forward_norm;
  Linear gate, up, down;
};

struct TransformerWeights {
  TransformerTraits traits;
  TransformerSizes sizes;
  std::vector<double> rope_frequencies;
  Matrix token_table, position_table;
  std::vector<TransformerLayer> layers;
  Norm output_norm;
  Linear output;
};

absl::StatusOr<TransformerWeights> LoadTransformerWeights(const TransformerTraits& traits,
                                                          const GgufReader& file, Arena& arena);

}  // namespace assay
