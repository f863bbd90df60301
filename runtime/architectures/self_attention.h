// Attention with a key and a value for each KV head.
#pragma once

#include <vector>

#include "runtime/hyperparameters.h"
#include "runtime/model.h"
#include "runtime/weight_loader.h"

namespace assay {

struct HeadSizes {
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int window = 0;

  int query_width() const { return heads * head_size; }
  int kv_width() const { return kv_heads * head_size; }
  int qkv_width() const { return query_width() + 2 * kv_width(); }

  // `size_suffix` follows "attention.key_length" in the key of the head size.
  void Check(Hyperparameters& keys, const std::string& size_suffix = "") const;
};

struct KvCache {
  CacheShape shape;
  std::byte* data = nullptr;
};

struct SelfAttention {
  HeadSizes sizes;
  float scale = 1;
  Norm norm;
  // Their outputs lie side by side. A layer that reads another's cache has only queries.
  std::vector<Linear> qkv;
  Norm query_norm, key_norm, value_norm;
  Linear output;

  // Values keep one limb where attention's result is about to be rounded more coarsely still.
  bool NeedsFineValues() const;

  // Behind a window, it is a ring.
  KvCache NewCache(Arena& arena, const ContextLimits& limits, bool fine_values) const;

  // Leaves out the output matrix. `work` has room for the outputs of `qkv`.
  void Run(Backend& backend, const Batch& batch, int layer, const float* input, const Rope& rope,
           const KvCache& cache, float* work, float* out) const;
};

}  // namespace assay
