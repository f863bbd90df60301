// Rounds query, key and value heads, and puts the last two in the cache.
#if defined(ASSAY_CPU_HEADS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_HEADS_INL_H
#undef ASSAY_CPU_HEADS_INL_H
#else
#define ASSAY_CPU_HEADS_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/attention_kernels.h"
#include "kernels/cpu/limbs-inl.h"
#include "kernels/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

// RotatedChannel() of attention.h for each pair. Pair i is channels kStride * i and `distance` on.
template <int kStride>
HWY_INLINE void Rotate(const Rotation* HWY_RESTRICT rotations, int pairs, int distance,
                       const float* HWY_RESTRICT head, float* HWY_RESTRICT out) {
#pragma GCC ivdep
  for (int i = 0; i < pairs; ++i) {
    const float x = head[kStride * i];
    const float y = head[kStride * i + distance];
    out[kStride * i] = fmaf(x, rotations[i].cos, y * -rotations[i].sin);
    out[kStride * i + distance] = fmaf(y, rotations[i].cos, x * rotations[i].sin);
  }
}

// `index` counts through the query, key and value heads.
HWY_INLINE const float* InputHead(const AttentionOp& op, int64_t token, int index) {
  return op.qkv + (token * op.input_heads() + index) * op.shape.head_size;
}

// The heads of a task lie a token apart, which is too far for the hardware to foresee.
HWY_INLINE void PrefetchHead(const AttentionOp& op, const float* head) {
  Prefetcher(head).Advance(op.shape.head_size * sizeof(float));
}

// One head of one token. Zeros pad it, as they do the cache.
class Head {
 public:
  HWY_NOINLINE Head(const AttentionOp& op, int token, int index, const Norm& norm, const Rope& rope)
      : size_(RoundUp(op.shape.head_size, CacheLayout::kChannelMultiple)) {
    const int size = op.shape.head_size;
    const float* head = InputHead(op, token, index);
    HWY_ALIGN float normalized[kMaxHeadSize];
    if (norm.weight != nullptr) {
      Normalize(norm, Measure(norm, head, size, op.fault), head, 0, size, normalized);
      head = normalized;
    }
    const int pairs = rope.dimensions / 2;
    const Rotation* rotations = rope.table + int64_t{*op.position + token} * pairs;
    if (rope.adjacent) {
      Rotate<2>(rotations, pairs, 1, head, values_);
    } else {
      Rotate<1>(rotations, pairs, pairs, head, values_);
    }
    std::copy(head + rope.dimensions, head + size, values_ + rope.dimensions);
    std::fill(values_ + size, values_ + size_, 0.0F);
    rounder_ = RounderFor(values_, size_, op.fault);
  }

  HWY_INLINE float step() const { return rounder_.step(); }

  HWY_INLINE void ToQuery(Factors& out) const { SetQuery(rounder_, values_, size_, out); }

  HWY_INLINE void ToKey(const CacheTile& tile, int key) const {
    HWY_ALIGN int8_t high[kMaxHeadSize];
    HWY_ALIGN int8_t low[kMaxHeadSize];
    int32_t sum = 0;
    for (int i = 0; i < size_; ++i) {
      const Limbs limbs = rounder_.ToLimbs(values_[i]);
      high[i] = limbs.high;
      low[i] = limbs.low;
      sum += JoinLimbs(limbs.high, limbs.high + limbs.low);
    }
    const LimbMatrix keys = tile.keys;
    for (ptrdiff_t word = 0; word < keys.words; ++word) {
      memcpy(&keys.high[word * kTileKeys + key], &high[4 * word], sizeof(int32_t));
      memcpy(&keys.low[word * kTileKeys + key], &low[4 * word], sizeof(int32_t));
    }
    tile.header->key_steps[key] = step();
    tile.header->key_offsets[key] = -Factors::kQueryBias * sum;
  }

  HWY_INLINE void ToValue(const CacheTile& tile, int key) const {
    const Rounder rounder = rounder_;
    const int size = size_;
    const int shift = key % 4 * 8;
    const ptrdiff_t first = ptrdiff_t{key / 4} * size;
    int32_t* HWY_RESTRICT high = tile.values.high + first;
    if (tile.values.low == nullptr) {
      for (int i = 0; i < size; ++i) high[i] = WithByte(high[i], shift, rounder.ToByte(values_[i]));
    } else {
      int32_t* HWY_RESTRICT low = tile.values.low + first;
      for (int i = 0; i < size; ++i) {
        const Limbs limbs = rounder.ToLimbs(values_[i]);
        high[i] = WithByte(high[i], shift, limbs.high);
        low[i] = WithByte(low[i], shift, limbs.low);
      }
    }
    tile.header->value_steps[key] = step();
  }

 private:
  static HWY_INLINE int32_t WithByte(uint32_t word, int shift, uint8_t byte) {
    return static_cast<int32_t>((word & ~(0xffU << shift)) | uint32_t{byte} << shift);
  }

  HWY_ALIGN float values_[kMaxHeadSize];
  int size_;
  Rounder rounder_{0};
};

inline void Append(const AttentionOp& op, int kv_head, Range tokens) {
  const CacheLayout layout(op.shape);
  const int key = op.heads + kv_head;
  const int value = key + op.shape.kv_heads;
  for (int token = tokens.first; token < tokens.end; ++token) {
    PrefetchHead(op, InputHead(op, token, key));
    PrefetchHead(op, InputHead(op, token, value));
  }
  for (int token = tokens.first; token < tokens.end; ++token) {
    const int position = *op.position + token;
    const CacheTile tile = layout.Tile(op.cache, kv_head, position / kTileKeys);
    Head(op, token, key, op.key_norm, op.rope).ToKey(tile, position % kTileKeys);
    Head(op, token, value, op.value_norm, {}).ToValue(tile, position % kTileKeys);
  }
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
