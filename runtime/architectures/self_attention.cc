#include "runtime/architectures/self_attention.h"

#include "absl/container/inlined_vector.h"
#include "kernels/arithmetic/attention.h"
#include "kernels/blocks/block_types.h"
#include "runtime/architectures/parts.h"

namespace assay {

void HeadSizes::Check(Hyperparameters& keys, const std::string& size_suffix) const {
  keys.RequireAtMost("attention.head_count", heads, kMaxHeads);
  keys.Require(heads % kv_heads == 0, "attention.head_count_kv",
               absl::StrFormat("is %d, which does not divide %d", kv_heads, heads));
  keys.RequireAtMost("attention.key_length" + size_suffix, head_size, kMaxHeadSize);
  keys.RequireAbsentOr("attention.value_length" + size_suffix, head_size);
}

bool SelfAttention::NeedsFineValues() const {
  return FormOf(output.matrix.type).family != Family::kSuperBlock;
}

KvCache SelfAttention::NewCache(Arena& arena, const ContextLimits& limits, bool fine_values) const {
  const int ring = RoundUp(limits.RingFor(sizes.window), kTileKeys) + kTileKeys;
  const int capacity = sizes.window == 0 ? limits.capacity : std::min(ring, limits.capacity);
  const CacheShape shape = {capacity, sizes.kv_heads, sizes.head_size, fine_values};
  return {shape, arena.Allocate<std::byte>(arena.backend().CacheBytes(shape))};
}

void SelfAttention::Run(Backend& backend, const Batch& batch, int layer, const float* input,
                        const Rope& rope, const KvCache& cache, float* work, float* out) const {
  absl::InlinedVector<Projection, 3> projections;
  int width = 0;
  for (const Linear& part : qkv) {
    projections.push_back(Into(work + width, part));
    width += part.matrix.rows;
  }
  for (Projection& projection : projections) projection.out_stride = width;
  backend.Project({input, batch.count, qkv.front().matrix.columns, norm, BeforeLayer(batch, layer)},
                  projections);
  backend.Attend({.qkv = work,
                  .tokens = batch.count,
                  .position = batch.position,
                  .heads = sizes.heads,
                  .window = sizes.window,
                  .scale = scale,
                  .query_norm = query_norm,
                  .key_norm = key_norm,
                  .value_norm = value_norm,
                  .rope = rope,
                  .shape = cache.shape,
                  .cache = cache.data,
                  .out = out,
                  .fault = InAttention(batch, layer),
                  .appends = width > sizes.query_width()});
}

}  // namespace assay
