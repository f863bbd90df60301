// The integer dot products: all that differs between instruction sets.
#if defined(ASSAY_CPU_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_DOT_INL_H
#undef ASSAY_CPU_DOT_INL_H
#else
#define ASSAY_CPU_DOT_INL_H
#endif

#include <climits>

#include "kernels/cpu/vectors-inl.h"

// Assembly, because the compiler is not told of these instructions, and because GCC copies the sum
// around each intrinsic.
#undef ASSAY_VNNI
#undef ASSAY_SDOT
#define ASSAY_VNNI (HWY_ARCH_X86 && (HWY_TARGET <= HWY_AVX3_DL || ASSAY_DOT_EXTENSION))
#define ASSAY_SDOT (HWY_ARCH_ARM_A64 && ASSAY_DOT_EXTENSION)

#if ASSAY_DOT_EXTENSION
#define ASSAY_VNNI_STEP(name, sum, a, b) \
  asm("%{vex%} " name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#else
#define ASSAY_VNNI_STEP(name, sum, a, b) asm(name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#endif

#if ASSAY_SDOT
asm(R"(.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
       .set .Lnumber_of_v\n, \n
       .endr)");
#endif

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

inline constexpr bool kHasVnni = ASSAY_VNNI;
inline constexpr bool kHasSdot = ASSAY_SDOT;
inline constexpr bool kHasByteDot = kHasVnni || kHasSdot;

// Adds to each lane the two products of its signed 16-bit numbers.
HWY_INLINE Ints AddShortProducts(Ints sum, Ints a, Ints b) {
#if ASSAY_VNNI
  ASSAY_VNNI_STEP("vpdpwssd", sum.raw, a.raw, b.raw);
  return sum;
#else
  Ints odd = hn::Zero(IntTag());
  const Ints even =
      hn::ReorderWidenMulAccumulate(IntTag(), AsShorts(a), AsShorts(b), hn::Zero(IntTag()), odd);
  return Pinned(hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd)));
#endif
}

// Bytes 0 and 2 of each lane, or 1 and 3, as signed 16-bit numbers.
HWY_INLINE Ints EvenBytes(Ints bytes) {
  return AsInts(hn::ShiftRight<8>(hn::ShiftLeft<8>(AsShorts(bytes))));
}
HWY_INLINE Ints OddBytes(Ints bytes) { return AsInts(hn::ShiftRight<8>(AsShorts(bytes))); }

// Adds to each lane the four products of its bytes. Those of `a` are unsigned, but with sdot
// signed.
HWY_INLINE Ints AddByteProducts(Ints sum, Ints a, Ints signed_bytes) {
#if ASSAY_VNNI
  ASSAY_VNNI_STEP("vpdpbusd", sum.raw, a.raw, signed_bytes.raw);
  return sum;
#elif ASSAY_SDOT
  // sdot by its bits, because an assembler for Armv8.0 refuses the name.
  asm(".inst 0x4e809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
      : "+w"(sum.raw)
      : "w"(a.raw), "w"(signed_bytes.raw));
  return sum;
#else
  const Ints mask = Splat(0x00ff00ff);
  sum = AddShortProducts(sum, hn::And(a, mask), EvenBytes(signed_bytes));
  return AddShortProducts(sum, hn::And(Shifted(a, -8), mask), OddBytes(signed_bytes));
#endif
}

#if HWY_ARCH_X86 && !ASSAY_VNNI
// The products of neighbouring bytes, summed to 16 bits. Callers keep them from saturating.
HWY_INLINE hn::Vec<ShortTag> PairProducts(Ints unsigned_bytes, Ints signed_bytes) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
#else
  return {_mm512_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
#endif
}

// Negates the bytes whose `signs` are negative. Those whose `signs` are zero may be anything.
HWY_INLINE Ints WithSigns(Ints bytes, Ints signs) {
#if HWY_TARGET == HWY_AVX2
  return {_mm256_sign_epi8(bytes.raw, signs.raw)};
#else
  return {_mm512_mask_sub_epi8(bytes.raw, _mm512_movepi8_mask(signs.raw), _mm512_setzero_si512(),
                               bytes.raw)};
#endif
}
#endif

// Sums of (level - kBias) * activation, four to a lane and step, for levels of kBits and
// activations from -127 to 127. A partial sum may take kSteps steps from zero.
template <int kBits>
struct LevelDot {
  // Without VNNI, x86 sums small levels fastest in two 16-bit halves.
  static constexpr bool kHalves = HWY_ARCH_X86 && !kHasVnni && kBits < 8;
  static constexpr int kSteps = kHalves ? 128 >> kBits : INT_MAX;
  static constexpr int kBias = kBits == 8 && !kHasVnni && (HWY_ARCH_X86 || kHasSdot) ? 128 : 0;

  static HWY_INLINE Ints Add(Ints partial, Ints levels, Ints activations) {
    if constexpr (kBias != 0) levels = hn::Xor(levels, Splat(~0x7f7f7f7f));
#if HWY_ARCH_X86 && !ASSAY_VNNI
    if constexpr (kHalves) {
      partial = AsInts(hn::Add(AsShorts(partial), PairProducts(levels, activations)));
    } else {
      const Ints sizes = hn::BitCast(IntTag(), hn::Abs(hn::BitCast(ByteTag(), levels)));
      const Ints pairs = AsInts(PairProducts(sizes, WithSigns(activations, levels)));
      partial = AddShortProducts(partial, pairs, Splat(0x00010001));
    }
    return Pinned(partial);
#else
    return AddByteProducts(partial, levels, activations);
#endif
  }

  // A 16-bit scale, as AddScaled() takes it.
  static HWY_INLINE Ints Multiplier(Ints scale) {
    return kHalves ? hn::Or(hn::And(scale, Splat(0xffff)), Shifted(scale, 16)) : scale;
  }

  static HWY_INLINE Ints AddScaled(Ints sum, Ints partial, Ints multiplier) {
    if constexpr (kHalves) return AddShortProducts(sum, partial, multiplier);
    return hn::Add(sum, hn::Mul(partial, multiplier));
  }
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
