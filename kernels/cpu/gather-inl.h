// Gathers cached rows into the layout in which attention takes a tile.
#if defined(ASSAY_CPU_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_GATHER_INL_H
#undef ASSAY_CPU_GATHER_INL_H
#else
#define ASSAY_CPU_GATHER_INL_H
#endif

#include <algorithm>

#include "kernels/arithmetic/latent.h"
#include "kernels/cpu/latent_kernels.h"
#include "kernels/cpu/limbs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

// The part of the cache's layout that is the same for any width of vectors.
using FourTag = hn::FixedTag<int32_t, 4>;
using Four = hn::Vec<FourTag>;

// Takes out of a product with the row what Factors::kQueryBias adds.
HWY_INLINE int32_t KeyOffset(CachedRow row, int words) {
  if constexpr (Factors::kQueryBias == 0) return 0;
  Ints sums = Splat(0);
  for (int word = 0; word < words; word += kLanes / 2) {
    sums = AddByteProducts(sums, Splat(0x01010101), LoadInts(&row.limbs[word]));
  }
  const Ints weights = hn::OddEven(Splat(JoinLimbs(0, 1)), Splat(JoinLimbs(1, 1)));
  return -Factors::kQueryBias * hn::GetLane(hn::SumOfLanes(IntTag(), hn::Mul(sums, weights)));
}

// Word i of row j becomes word j of out[i].
HWY_INLINE void Transpose(const CachedRow* rows, int word, Four (&out)[4]) {
  const FourTag tag;
  const hn::Repartition<int64_t, FourTag> pairs;
  Four in[4];
  for (int j = 0; j < 4; ++j) {
    const auto* bytes = reinterpret_cast<const int8_t*>(&rows[j].limbs[word]);
    in[j] = hn::BitCast(tag, hn::LoadU(hn::Repartition<int8_t, FourTag>(), bytes));
  }
  for (int half = 0; half < 2; ++half) {
    const auto two_rows = [&](int j) HWY_ATTR {
      return hn::BitCast(pairs, half == 0 ? hn::InterleaveLower(tag, in[j], in[j + 1])
                                          : hn::InterleaveUpper(tag, in[j], in[j + 1]));
    };
    out[2 * half] = hn::BitCast(tag, hn::InterleaveLower(pairs, two_rows(0), two_rows(2)));
    out[2 * half + 1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, two_rows(0), two_rows(2)));
  }
}

// From a word of channels for each of four keys, a word of keys for each of four channels.
HWY_INLINE Four ByChannel(Four by_key) {
  HWY_ALIGN static constexpr int8_t kOrder[] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                2, 6, 10, 14, 3, 7, 11, 15};
  const hn::Repartition<int8_t, FourTag> bytes;
  return hn::BitCast(FourTag(),
                     hn::TableLookupBytes(hn::BitCast(bytes, by_key), hn::Load(bytes, kOrder)));
}

// Fills the tile's first `count` keys from `row_at(i)`, and with kValues its values too.
template <bool kValues, typename RowAt>
HWY_INLINE CacheTile Gather(RowAt row_at, int count, int size, LatentScratch& scratch) {
  // The keys of this many rows fill a cache line.
  constexpr int kLineRows = kCacheLine / sizeof(int32_t);
  const int channels = PaddedRowSize(size);
  const int words = channels / 4;
  for (int first = 0; first < count; first += kLineRows) {
    CachedRow rows[kLineRows];
    for (int i = 0; i < kLineRows; ++i) {
      const int key = first + i;
      rows[i] = row_at(std::min(key, count - 1));
      scratch.header.key_steps[key] = scratch.header.value_steps[key] = *rows[i].step;
      scratch.header.key_offsets[key] = KeyOffset(rows[i], words);
    }
    for (int word = 0; word < words; word += 2) {
      ASSAY_UNROLLED
      for (int i = 0; i < kLineRows; i += 4) {
        Four limbs[4];
        Transpose(&rows[i], word, limbs);
        ASSAY_UNROLLED
        for (int j = 0; j < 4; ++j) {
          const int own = word + j / 2;
          hn::Store(limbs[j], FourTag(), &scratch.keys[j % 2][own * kTileKeys + first + i]);
          if constexpr (!kValues) continue;
          hn::Store(ByChannel(limbs[j]), FourTag(),
                    &scratch.values[j % 2][(first + i) / 4 * channels + 4 * own]);
        }
      }
    }
  }
  return {&scratch.header,
          {scratch.keys[0], scratch.keys[1], DivideUp(size, 4), kTileKeys},
          {scratch.values[0], scratch.values[1], kTileKeys / 4, channels}};
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
