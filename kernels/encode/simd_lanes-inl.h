// The lanes of lanes-inl.h, as one Highway vector. single_lane.h describes each operation.
#if defined(ASSAY_SIMD_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SIMD_LANES_INL_H
#undef ASSAY_SIMD_LANES_INL_H
#else
#define ASSAY_SIMD_LANES_INL_H
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hwy/highway.h"
#include "kernels/blocks/floats.h"

// The pragma comes last, because GCC 16 drops the rest of a macro after it.
#define ASSAY_LANES_BEGIN          \
  namespace assay::HWY_NAMESPACE { \
  HWY_BEFORE_NAMESPACE();
#define ASSAY_LANES_END \
  }                     \
  HWY_AFTER_NAMESPACE();
#define ASSAY_LANES_FN HWY_INLINE
#define ASSAY_LANES_OUTLINED HWY_NOINLINE
#define ASSAY_UNROLL _Pragma("GCC unroll 32")

ASSAY_LANES_BEGIN

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 16>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
using SignedTag = hn::RebindToSigned<FloatTag>;

inline constexpr int kLanes = hn::MaxLanes(FloatTag());

// Scalars convert implicitly, so that formulas can mix them in.
template <typename Tag>
struct Lanes {
  Lanes() = default;
  HWY_INLINE Lanes(hn::Vec<Tag> vector) : raw(vector) {}
  HWY_INLINE Lanes(hn::TFromD<Tag> scalar) : raw(hn::Set(Tag(), scalar)) {}

  hn::Vec<Tag> raw;
};
using Floats = Lanes<FloatTag>;
using Words = Lanes<WordTag>;

HWY_INLINE Floats operator+(Floats a, Floats b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Floats operator-(Floats a, Floats b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Floats operator*(Floats a, Floats b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Floats operator/(Floats a, Floats b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
HWY_INLINE Floats Min(Floats a, Floats b) { return hn::Min(a.raw, b.raw); }
HWY_INLINE Floats Max(Floats a, Floats b) { return hn::Max(a.raw, b.raw); }
HWY_INLINE Floats Abs(Floats a) { return hn::Abs(a.raw); }

HWY_INLINE Floats IfLess(Floats a, Floats b, Floats yes, Floats no) {
  return hn::IfThenElse(hn::Lt(a.raw, b.raw), yes.raw, no.raw);
}
HWY_INLINE bool AllLess(Floats a, Floats b) {
  return hn::AllTrue(FloatTag(), hn::Lt(a.raw, b.raw));
}

HWY_INLINE Words ToBits(Floats a) { return hn::BitCast(WordTag(), a.raw); }
HWY_INLINE Floats FromBits(Words a) { return hn::BitCast(FloatTag(), a.raw); }
HWY_INLINE Words operator+(Words a, Words b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Words operator-(Words a, Words b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Words operator&(Words a, Words b) { return hn::And(a.raw, b.raw); }
HWY_INLINE Words operator^(Words a, Words b) { return hn::Xor(a.raw, b.raw); }
HWY_INLINE hn::Vec<SignedTag> AsSigned(Words a) { return hn::BitCast(SignedTag(), a.raw); }
HWY_INLINE Words MinSigned(Words a, Words b) {
  return hn::BitCast(WordTag(), hn::Min(AsSigned(a), AsSigned(b)));
}
HWY_INLINE Words MaxSigned(Words a, Words b) {
  return hn::BitCast(WordTag(), hn::Max(AsSigned(a), AsSigned(b)));
}
HWY_INLINE Words ShiftLeft(Words a, int bits) { return hn::ShiftLeftSame(a.raw, bits); }
HWY_INLINE Words ShiftRight(Words a, int bits) { return hn::ShiftRightSame(a.raw, bits); }

HWY_INLINE Floats LookUp(const Codebook& codebook, Words level) {
  const hn::Repartition<uint64_t, WordTag> pairs;
  const auto table =
      hn::OddEven(hn::Set(pairs, codebook.words[1]), hn::Set(pairs, codebook.words[0]));
  // A byte whose top bit is set looks up zero.
  const auto bytes = hn::TableLookupBytesOr0(hn::BitCast(SignedTag(), table),
                                             AsSigned(hn::Or(level.raw, Words(0x80808000U).raw)));
  return Floats(hn::ConvertTo(FloatTag(), bytes)) - static_cast<float>(codebook.zero);
}

// Each round of unzipping rotates an element's index by one bit.
template <int kRounds = kLanes / 2>
HWY_INLINE void TransposeByUnzipping(Words (&square)[kLanes]) {
  if constexpr (kRounds > 0) {
    Words next[kLanes];
    ASSAY_UNROLL
    for (int i = 0; i < kLanes; i += 2) {
      next[i / 2] = hn::ConcatEven(WordTag(), square[i + 1].raw, square[i].raw);
      next[(kLanes + i) / 2] = hn::ConcatOdd(WordTag(), square[i + 1].raw, square[i].raw);
    }
    TransposeByUnzipping<kRounds / 2>(next);
    ASSAY_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// AVX2 unzips in two steps, but interleaves within each half of a vector in one. So the corners of
// the square are exchanged, and then each quarter is transposed in place.
HWY_INLINE void TransposeByQuarters(Words* square) {
  const WordTag tag;
  hn::Vec<WordTag> rows[8];
  ASSAY_UNROLL
  for (int i = 0; i < 4; ++i) {
    rows[i] = hn::ConcatLowerLower(tag, square[i + 4].raw, square[i].raw);
    rows[i + 4] = hn::ConcatUpperUpper(tag, square[i + 4].raw, square[i].raw);
  }
  ASSAY_UNROLL
  for (int i = 0; i < 8; i += 4) {
    const auto even_low = hn::InterleaveLower(tag, rows[i], rows[i + 2]);
    const auto odd_low = hn::InterleaveLower(tag, rows[i + 1], rows[i + 3]);
    const auto even_high = hn::InterleaveUpper(tag, rows[i], rows[i + 2]);
    const auto odd_high = hn::InterleaveUpper(tag, rows[i + 1], rows[i + 3]);
    square[i] = hn::InterleaveLower(tag, even_low, odd_low);
    square[i + 1] = hn::InterleaveUpper(tag, even_low, odd_low);
    square[i + 2] = hn::InterleaveLower(tag, even_high, odd_high);
    square[i + 3] = hn::InterleaveUpper(tag, even_high, odd_high);
  }
}

HWY_INLINE void Transpose(Words (&square)[kLanes]) {
  if constexpr (kLanes == 8) {
    TransposeByQuarters(square);
  } else {
    TransposeByUnzipping(square);
  }
}

HWY_INLINE Floats LoadFloats(const BlockF32* run) { return hn::LoadU(FloatTag(), &run->value); }

HWY_INLINE Floats LoadFloats(const BlockF16* run) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), &run->bits);
  return hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
}

HWY_INLINE Floats LoadFloats(const BlockBF16* run) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), &run->bits);
  return FromBits(ShiftLeft(Words(hn::PromoteTo(WordTag(), bits)), 16));
}

// Two BF16 weights fill a word, which halves the shuffles.
template <int kCount>
HWY_INLINE void LoadPairs(const BlockBF16* first, int stride, Floats (&out)[kCount]) {
  for (int start = 0; start < kCount; start += 2 * kLanes) {
    Words square[kLanes];
    ASSAY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint16_t* run = &first[lane * stride + start].bits;
      square[lane] = hn::BitCast(WordTag(), hn::LoadU(hn::Repartition<uint16_t, WordTag>(), run));
    }
    Transpose(square);
    ASSAY_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      out[start + 2 * i] = FromBits(ShiftLeft(square[i], 16));
      out[start + 2 * i + 1] = FromBits(square[i] & 0xffff0000U);
    }
  }
}

template <typename Source, int kCount>
HWY_NOINLINE void LoadLanes(const Source* first, int stride, Floats (&out)[kCount]) {
  if constexpr (std::is_same_v<Source, BlockBF16> && kCount >= 2 * kLanes) {
    return LoadPairs(first, stride, out);
  }
  for (int start = 0; start < kCount; start += kLanes) {
    Words square[kLanes];
    ASSAY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      square[lane] = ToBits(LoadFloats(&first[lane * stride + start]));
    }
    Transpose(square);
    ASSAY_UNROLL
    for (int i = 0; i < kLanes; ++i) out[start + i] = FromBits(square[i]);
  }
}

template <typename Struct, int kCount>
HWY_NOINLINE void StoreLanes(const Words (&words)[kCount], Struct (&out)[kLanes]) {
  static_assert(sizeof(Struct) % sizeof(Words) == 0, "whole vectors are stored");
  for (int start = 0; start < kCount; start += kLanes) {
    Words square[kLanes];
    ASSAY_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = start + i < kCount ? words[start + i] : Words(0U);
    Transpose(square);
    ASSAY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      hn::StoreU(square[lane].raw, WordTag(), reinterpret_cast<uint32_t*>(&out[lane]) + start);
    }
  }
}

ASSAY_LANES_END

#endif
