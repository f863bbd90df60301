// The vector types of the CPU kernels.
#if defined(ASSAY_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_VECTORS_INL_H
#undef ASSAY_CPU_VECTORS_INL_H
#else
#define ASSAY_CPU_VECTORS_INL_H
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "kernels/cpu/prefetcher.h"
#include "kernels/cpu/target.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
using ShortTag = hn::Repartition<int16_t, FloatTag>;
using ByteTag = hn::Repartition<int8_t, FloatTag>;

using Floats = hn::Vec<FloatTag>;
// Also holds four bytes or two 16-bit numbers in each lane.
using Ints = hn::Vec<IntTag>;

inline constexpr int kLanes = hn::MaxLanes(FloatTag());

// The vectors across a tile of sums, which has four rows. AVX2 has only 16 registers.
inline constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;

HWY_INLINE Floats Splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Ints Splat(int32_t value) { return hn::Set(IntTag(), value); }

HWY_INLINE Ints SplatWord(const void* word) {
  int32_t value = 0;
  memcpy(&value, word, sizeof(value));
  return Splat(value);
}

HWY_INLINE Ints LoadInts(const void* words) {
  return hn::BitCast(IntTag(), hn::LoadU(ByteTag(), static_cast<const int8_t*>(words)));
}

HWY_INLINE void StoreInts(Ints ints, void* words) {
  hn::StoreU(hn::BitCast(ByteTag(), ints), ByteTag(), static_cast<int8_t*>(words));
}

HWY_INLINE Floats LoadFloats(const float* values) { return hn::LoadU(FloatTag(), values); }
HWY_INLINE void StoreFloats(Floats floats, float* to) { hn::StoreU(floats, FloatTag(), to); }
HWY_INLINE Floats ToFloats(Ints ints) { return hn::ConvertTo(FloatTag(), ints); }

HWY_INLINE hn::Vec<ShortTag> AsShorts(Ints ints) { return hn::BitCast(ShortTag(), ints); }
HWY_INLINE Ints AsInts(hn::Vec<ShortTag> shorts) { return hn::BitCast(IntTag(), shorts); }

// Makes the compiler hold this very value in a register. Otherwise GCC loads an operand again for
// each use, and forms all products before their sum until it runs out of registers.
template <typename Vector>
HWY_INLINE Vector Pinned(Vector vector) {
#if HWY_ARCH_X86
  asm("" : "+v"(vector.raw));
#else
  asm("" : "+w"(vector.raw));
#endif
  return vector;
}

// Left if `bits` is positive. It must be a constant once loops are unrolled.
HWY_INLINE Ints Shifted(Ints ints, int bits) {
  const auto words = hn::BitCast(WordTag(), ints);
  if (bits == 0) return ints;
  return hn::BitCast(IntTag(),
                     bits > 0 ? hn::ShiftLeftSame(words, bits) : hn::ShiftRightSame(words, -bits));
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
