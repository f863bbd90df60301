#include "kernels/scalar/attention.h"

#include <algorithm>
#include <array>

#include "kernels/scalar/rows.h"
#include "kernels/scalar/tile.h"

namespace assay::scalar {
namespace {

enum Part { kKey, kValue };

// Each head has a ring of keys and one of values.
CachedRow CachedHead(const AttentionOp& op, int position, int kv_head, Part part) {
  const CacheShape& shape = op.shape;
  const size_t ring_bytes = CacheBytes(shape) / shape.kv_heads / 2;
  return RowOf({op.cache + (2 * kv_head + part) * ring_bytes, shape.capacity, shape.head_size},
               position);
}

// `index` counts through the query, key and value heads.
void RoundHead(const AttentionOp& op, int token, int index, const Norm& norm, const Rope& rope,
               bool two_limbs, CachedRow out) {
  const size_t size = op.shape.head_size;
  const std::span head(op.qkv + (int64_t{token} * op.input_heads() + index) * size, size);
  const RowStatistics statistics = Measure(norm, head, op.fault);
  std::array<float, kMaxHeadSize> rotated{};
  for (int i = 0; i < op.shape.head_size; ++i) {
    rotated[i] = RotatedChannel(head.data(), i, norm, statistics, rope, *op.position + token);
  }
  RoundRow(std::span(rotated).first(size), two_limbs, op.fault, out);
}

void Append(const AttentionOp& op, int token) {
  const int position = *op.position + token;
  for (int kv_head = 0; kv_head < op.shape.kv_heads; ++kv_head) {
    RoundHead(op, token, op.heads + kv_head, op.key_norm, op.rope, true,
              CachedHead(op, position, kv_head, kKey));
    RoundHead(op, token, op.heads + op.shape.kv_heads + kv_head, op.value_norm, {},
              op.shape.fine_values, CachedHead(op, position, kv_head, kValue));
  }
}

// Sums `count` visible keys of one tile, from position `first`.
PartialSum SumKeys(const AttentionOp& op, CachedRow query, int kv_head, int first, int count) {
  std::array<CachedRow, kTileKeys> keys{};
  std::array<CachedRow, kTileKeys> values{};
  for (int j = 0; j < count; ++j) {
    keys[j] = CachedHead(op, first + j, kv_head, kKey);
    values[j] = CachedHead(op, first + j, kv_head, kValue);
  }
  return SumTile(query, op.scale, std::span(keys).first(count), values, op.shape.head_size);
}

void AttendHead(const AttentionOp& op, int token, int head) {
  const int size = op.shape.head_size;
  LooseRow query;
  RoundHead(op, token, head, op.query_norm, op.rope, true, query.row());

  const int kv_head = head / (op.heads / op.shape.kv_heads);
  const KeyRange keys = VisibleKeys(*op.position + token, op.window);
  PartialSum total;
  PartialSum stretch;
  for (int first = keys.first; first <= keys.last;) {
    const int end = std::min(RoundUp(first + 1, kTileKeys), keys.last + 1);
    stretch.Add(SumKeys(op, query.row(), kv_head, first, end - first), size);
    if (end % (kStretchTiles * kTileKeys) == 0 || end > keys.last) {
      total.Add(stretch, size);
      stretch = {};
    }
    first = end;
  }
  float* out = op.out + (int64_t{token} * op.heads + head) * size;
  for (int i = 0; i < size; ++i) out[i] = AttentionOutput(total.sums[i], total.scale);
}

}  // namespace

size_t CacheBytes(const CacheShape& shape) {
  return RoundUp(RowCacheBytes(shape.capacity, shape.head_size), sizeof(LimbWords)) * 2 *
         shape.kv_heads;
}

void Attend(const AttentionOp& op, ThreadPool& pool) {
  pool.ParallelFor(op.appends ? op.tokens : 0,
                   [&](int64_t token, int /*worker*/) { Append(op, static_cast<int>(token)); });
  pool.ParallelFor(int64_t{op.tokens} * op.heads, [&](int64_t index, int /*worker*/) {
    AttendHead(op, static_cast<int>(index / op.heads), static_cast<int>(index % op.heads));
  });
}

}  // namespace assay::scalar
