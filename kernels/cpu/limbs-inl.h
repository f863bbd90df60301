// The integer products of attention: a few rows of two-limb factors times a matrix of the cache.
#if defined(ASSAY_CPU_LIMBS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_LIMBS_INL_H
#undef ASSAY_CPU_LIMBS_INL_H
#else
#define ASSAY_CPU_LIMBS_INL_H
#endif

#include <type_traits>

#include "kernels/arithmetic/rounding.h"
#include "kernels/cpu/cache_layout.h"
#include "kernels/cpu/dot-inl.h"
#include "kernels/cpu/range.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

inline constexpr int kTileRows = 4;

// With a product of bytes the limbs are unsigned bytes, and JoinLimbs() takes three products.
struct ByteFactors {
  static constexpr int kQueryBias = 128;
  // They are stored this much too low, which makes them signed.
  static constexpr int kDeficit = kHasSdot ? 128 : 0;

  HWY_INLINE void Set(int i, int high_limb, int low_limb) {
    high[i] = static_cast<uint8_t>(high_limb - kDeficit);
    low[i] = static_cast<uint8_t>(low_limb - kDeficit);
  }

  HWY_ALIGN uint8_t high[kMaxHeadSize];
  HWY_ALIGN uint8_t low[kMaxHeadSize];
};

// Otherwise products are of 16-bit numbers, and it takes two: whole * high + high * low.
struct ShortFactors {
  static constexpr int kQueryBias = 0;

  HWY_INLINE void Set(int i, int high_limb, int low_limb) {
    high[i] = static_cast<int16_t>(high_limb);
    whole[i] = static_cast<int16_t>(high_limb * 256 + low_limb);
  }

  HWY_ALIGN int16_t high[kMaxHeadSize];
  HWY_ALIGN int16_t whole[kMaxHeadSize];
};

using Factors = std::conditional_t<kHasByteDot, ByteFactors, ShortFactors>;
static_assert(kTileKeys <= kMaxHeadSize, "Factors also hold a tile's weights");

HWY_INLINE void SetQuery(Rounder rounder, const float* HWY_RESTRICT values, int size,
                         Factors& HWY_RESTRICT out) {
  for (int i = 0; i < size; ++i) {
    const Limbs limbs = rounder.ToLimbs(values[i]);
    out.Set(i, limbs.high + Factors::kQueryBias, limbs.low + Factors::kQueryBias);
  }
}

using ProductRow = int32_t[kMaxHeadSize];

// What to fetch from memory during the work on a tile.
struct NextTile {
  Prefetcher prefetcher;
  const void* end;

  HWY_INLINE void Fetch(size_t bytes) { prefetcher.AdvanceTowards(end, bytes); }
};

template <int kRows, int kVectors>
class LimbSums {
 public:
  HWY_INLINE LimbSums(const LimbMatrix& matrix, Range words, int column, NextTile& next)
      : matrix_(matrix), words_(words), column_(column), next_(next) {
    ASSAY_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) sums_[i / kVectors][i % kVectors] = Splat(0);
  }

  HWY_INLINE void Multiply(const ByteFactors* rows) {
    Pass<&ByteFactors::high>(rows, matrix_.high);
    ASSAY_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums_[i / kVectors][i % kVectors] = Shifted(sums_[i / kVectors][i % kVectors], 8);
    }
    Pass<&ByteFactors::low>(rows, matrix_.high);
    if (matrix_.low != nullptr) Pass<&ByteFactors::high>(rows, matrix_.low);
  }

  HWY_INLINE void Multiply(const ShortFactors* rows) {
    Pass<&ShortFactors::whole>(rows, matrix_.high);
    if (matrix_.low != nullptr) Pass<&ShortFactors::high>(rows, matrix_.low);
  }

  HWY_INLINE void Store(ProductRow* out) const {
    ASSAY_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      hn::StoreU(sums_[i / kVectors][i % kVectors], IntTag(),
                 &out[i / kVectors][column_ + i % kVectors * kLanes]);
    }
  }

 private:
  // Two of each word's four signed bytes, as 16-bit numbers.
  static HWY_INLINE Ints Widen(Ints words, int half) {
    HWY_ALIGN static constexpr int8_t kTopBytes[2][16] = {
        {0, 0, 1, 1, 4, 4, 5, 5, 8, 8, 9, 9, 12, 12, 13, 13},
        {2, 2, 3, 3, 6, 6, 7, 7, 10, 10, 11, 11, 14, 14, 15, 15}};
    const auto doubled = hn::TableLookupBytes(hn::BitCast(ByteTag(), words),
                                              hn::LoadDup128(ByteTag(), kTopBytes[half]));
    return AsInts(hn::ShiftRight<8>(hn::BitCast(ShortTag(), doubled)));
  }

  template <auto kLimb, typename Row>
  HWY_INLINE void Pass(const Row* rows, const int32_t* limb) {
    constexpr int kParts = sizeof((rows->*kLimb)[0]);
    // The products with minus the deficit, which all rows share.
    Ints lost[kVectors];
    for (Ints& sum : lost) sum = Splat(0);
    const int32_t* line = limb + ptrdiff_t{words_.first} * matrix_.columns + column_;
    ASSAY_NOT_UNROLLED
    for (ptrdiff_t word = words_.first; word < words_.end; ++word, line += matrix_.columns) {
      // With bytes some limbs are read twice.
      next_.Fetch(kVectors * sizeof(Ints) * kParts / 2);
      ASSAY_UNROLLED
      for (int part = 0; part < kParts; ++part) {
        Ints vectors[kVectors];
        ASSAY_UNROLLED
        for (int v = 0; v < kVectors; ++v) {
          vectors[v] = LoadInts(line + ptrdiff_t{v} * kLanes);
          if constexpr (kParts == 2) vectors[v] = Widen(vectors[v], part);
          if constexpr (kHasSdot)
            lost[v] = AddByteProducts(lost[v], Splat(~0x7f7f7f7f), vectors[v]);
        }
        ASSAY_UNROLLED
        for (int r = 0; r < kRows; ++r) {
          const Ints factors = SplatWord(&(rows[r].*kLimb)[4 * word + 2 * ptrdiff_t{part}]);
          ASSAY_UNROLLED
          for (int v = 0; v < kVectors; ++v) {
            sums_[r][v] = kParts == 1 ? AddByteProducts(sums_[r][v], factors, vectors[v])
                                      : AddShortProducts(sums_[r][v], factors, vectors[v]);
          }
        }
      }
    }
    ASSAY_UNROLLED
    for (int i = 0; i < (kHasSdot ? kRows * kVectors : 0); ++i) {
      Ints& sum = sums_[i / kVectors][i % kVectors];
      sum = hn::Sub(sum, lost[i % kVectors]);
    }
  }

  Ints sums_[kRows][kVectors];
  LimbMatrix matrix_;
  Range words_;
  int column_;
  NextTile& next_;
};

template <int kRows>
HWY_NOINLINE void MultiplyLimbRows(const Factors* rows, const LimbMatrix& matrix, Range words,
                                   Range columns, ProductRow* out, NextTile& next) {
  NextTile own = next;  // A copy stays in registers.
  int column = columns.first / kLanes * kLanes;
  for (; column + (kTileVectors - 1) * kLanes < columns.end; column += kTileVectors * kLanes) {
    LimbSums<kRows, kTileVectors> sums(matrix, words, column, own);
    sums.Multiply(rows);
    sums.Store(out);
  }
  for (; column < columns.end; column += kLanes) {
    LimbSums<kRows, 1> sums(matrix, words, column, own);
    sums.Multiply(rows);
    sums.Store(out);
  }
  next = own;
}

// Sums over `words` for at least `columns`, in units of 1/256. `count` is at most kTileRows.
HWY_INLINE void MultiplyLimbs(const Factors* rows, int count, const LimbMatrix& matrix, Range words,
                              Range columns, ProductRow* out, NextTile& next) {
  constexpr decltype(&MultiplyLimbRows<1>) kByCount[kTileRows] = {
      MultiplyLimbRows<1>, MultiplyLimbRows<2>, MultiplyLimbRows<3>, MultiplyLimbRows<4>};
  kByCount[count - 1](rows, matrix, words, columns, out, next);
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
