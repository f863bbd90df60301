// Reads the fields of a panel of weights, laid out as in packing.h. A group is one vector's rows.
#if defined(ASSAY_CPU_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_PANEL_INL_H
#undef ASSAY_CPU_PANEL_INL_H
#else
#define ASSAY_CPU_PANEL_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "kernels/blocks/floats.h"
#include "kernels/cpu/dot-inl.h"
#include "kernels/cpu/product_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

inline constexpr int kGroups = kTileVectors;
inline constexpr int kPanelRows = kGroups * kLanes;
static_assert(kPanelRows <= kMaxPanelRows);

// The bytes that a 32-bit or a 16-bit field takes for all rows.
inline constexpr ptrdiff_t kWordBytes = sizeof(int32_t) * kPanelRows;
inline constexpr ptrdiff_t kHalfBytes = sizeof(int16_t) * kPanelRows;

constexpr ptrdiff_t RunBytes(int bits) {
  return Planes{bits, kRunWords}.packed_words() * kWordBytes;
}

// How a slice holds its levels.
struct LevelFormat {
  int bits;
  Codebook codebook;
};

// A slice's levels with a byte each, after any codebook, or its float32 weights. Fits the first
// cache.
struct alignas(64) UnpackedSlice {
  static constexpr LevelFormat kFormat = {8};

  std::byte bytes[kSpanRuns * kRunWords * kWordBytes];
};

// Where a group's share of field `index` starts, among fields of the type Field.
template <typename Field>
HWY_INLINE constexpr size_t FieldOffset(int index, int group) {
  return (index * kPanelRows + group * kLanes) * sizeof(Field);
}

template <typename Block>
HWY_INLINE Floats LoadFloatField(const std::byte* fields, int index, int group) {
  const std::byte* at = fields + FieldOffset<Block>(index, group);
  if constexpr (Block::kType == TensorType::kF32) {
    return hn::BitCast(FloatTag(), LoadInts(at));
  } else {
    using Half =
        std::conditional_t<Block::kType == TensorType::kF16, hwy::float16_t, hwy::bfloat16_t>;
    const auto bits =
        hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), reinterpret_cast<const uint16_t*>(at));
    return hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<Half, FloatTag>(), bits));
  }
}

// Byte scales with their signs, over kByteScaleUnit.
HWY_INLINE Floats LoadByteScales(const std::byte* fields, int index, int group) {
  const hn::Rebind<int16_t, FloatTag> halves;
  const auto* at = reinterpret_cast<const int8_t*>(fields + FieldOffset<int8_t>(index, group));
  const auto bytes = hn::PromoteTo(halves, hn::LoadU(hn::Rebind<int8_t, FloatTag>(), at));
  const auto bits = hn::And(hn::ShiftLeft<7>(bytes), hn::Set(halves, ~0x4000));
  return hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
}

// DecodeD() of form.h.
template <typename Block>
HWY_INLINE Floats LoadD(const std::byte* fields, int index, int group) {
  constexpr float kUnit = Block::kForm.d_unit;
  using Stored = std::conditional_t<Block::kForm.brain_d, BlockBF16, BlockF16>;
  const Floats d = HasByteScales(Block::kForm) ? LoadByteScales(fields, index, group)
                                               : LoadFloatField<Stored>(fields, index, group);
  return kUnit == 1 ? d : hn::Mul(d, Splat(kUnit));
}

// Word `index` of one plane, with its bits moved to start at bit `first` of each byte.
template <int kBits, int kWords>
HWY_INLINE Ints PlaneWord(const std::byte* plane, int index, int group, int first) {
  const Ints word = LoadInts(plane + FieldOffset<int32_t>(index % kWords, group));
  if constexpr (kBits == 8) return word;
  const uint32_t mask = ((1U << kBits) - 1) * 0x01010101U << first;
  return hn::And(Shifted(word, first - index / kWords * kBits), Splat(static_cast<int32_t>(mask)));
}

template <int kBits, int kWords = kRunWords>
HWY_INLINE Ints UnpackWord(const std::byte* planes, int index, int group) {
  constexpr Planes kPlanes = {kBits, kWords};
  const Ints low = PlaneWord<kPlanes.low_bits(), kPlanes.low_words()>(planes, index, group, 0);
  if constexpr (kPlanes.high_bits() == 0) {
    return low;
  } else {
    const std::byte* high = planes + kPlanes.low_words() * kWordBytes;
    return hn::Or(low, PlaneWord<kPlanes.high_bits(), kPlanes.high_words()>(high, index, group,
                                                                            kPlanes.low_bits()));
  }
}

// Each byte of `codes` picks one of the 16 in `table`, which is aligned.
HWY_INLINE Ints LookUp(const void* table, Ints codes) {
  const auto bytes = hn::LoadDup128(ByteTag(), static_cast<const int8_t*>(table));
  return hn::BitCast(IntTag(), hn::TableLookupBytes(bytes, hn::BitCast(ByteTag(), codes)));
}

// The levels of a run of 32 columns.
template <LevelFormat kFormat>
class RunLevels {
 public:
  HWY_INLINE RunLevels(const std::byte* levels, int run)
      : planes_(levels + run * RunBytes(kFormat.bits)) {}

  // Four of each row, after any codebook.
  HWY_INLINE Ints Word(int index, int group) const {
    const Ints word = UnpackWord<kFormat.bits>(planes_, index, group);
    HWY_ALIGN static constexpr uint64_t kBytes[] = {kFormat.codebook.words[0],
                                                    kFormat.codebook.words[1]};
    return kFormat.codebook.empty() ? word : LookUp(kBytes, word);
  }

 private:
  const std::byte* planes_;
};

// A slice's activations of each token in a tile.
template <typename Input, int kTokens>
struct TileInputs {
  const Input* at[kTokens];

  HWY_INLINE const Input& operator[](int token) const { return *at[token]; }
};

// The sums of a few tokens with each row of a panel, in registers.
template <typename Vector, int kTokens>
struct Tile {
  Vector at[kTokens][kGroups];

  HWY_INLINE explicit Tile(Vector start) {
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kGroups; ++i) at[i / kGroups][i % kGroups] = start;
  }

  HWY_INLINE void Fill(int token, Vector value) {
    ASSAY_UNROLLED
    for (int g = 0; g < kGroups; ++g) at[token][g] = value;
  }
};

// AddSmallBlock() of product.h.
HWY_INLINE Floats AddSmallBlocks(Floats terms, Floats d, Ints dots, float step) {
  return hn::MulAdd(d, hn::Mul(ToFloats(dots), Splat(step)), terms);
}

// Adds the products of kSteps words of run number `run`, from word `first` of it.
template <typename Dot, int kSteps, typename Levels, typename Input, int kTokens>
HWY_INLINE void AddWords(const Levels& levels, const TileInputs<Input, kTokens>& inputs,
                         ptrdiff_t run, int first, Tile<Ints, kTokens>& partial) {
  ASSAY_UNROLLED
  for (int step = 0; step < kSteps; ++step) {
    Ints words[kGroups];
    ASSAY_UNROLLED
    for (int g = 0; g < kGroups; ++g) words[g] = Pinned(levels.Word(first + step, g));
    ASSAY_UNROLLED
    for (int t = 0; t < kTokens; ++t) {
      const Ints activations = SplatWord(inputs[t].bytes + run * kRunSize + 4 * (first + step));
      ASSAY_UNROLLED
      for (int g = 0; g < kGroups; ++g) {
        partial.at[t][g] = Dot::Add(partial.at[t][g], words[g], activations);
      }
    }
  }
}

// Spreads a run's levels over bytes.
template <LevelFormat kFormat>
HWY_INLINE void UnpackRun(const std::byte* levels, int run, UnpackedSlice& out) {
  const RunLevels<kFormat> packed(levels, run);
  ASSAY_NOT_UNROLLED
  for (int g = 0; g < kGroups; ++g) {
    ASSAY_UNROLLED
    for (int i = 0; i < kRunWords; ++i) {
      StoreInts(packed.Word(i, g), &out.bytes[FieldOffset<int32_t>(run * kRunWords + i, g)]);
    }
  }
}

// Where a tile's floats wait between slices: [token][row of the panel].
struct TileSums {
  float* sums;
  float* terms;

  static HWY_INLINE int Index(int token, int group) { return token * kPanelRows + group * kLanes; }

  // AddTerm() of product.h.
  HWY_INLINE void AddTerm(int token, int group, Floats term, Floats step) const {
    float* sum = sums + Index(token, group);
    StoreFloats(hn::MulAdd(step, term, LoadFloats(sum)), sum);
  }

  template <int kTokens>
  HWY_INLINE void AddTerms(const Tile<Floats, kTokens>& tile) const {
    ASSAY_UNROLLED
    for (int i = 0; i < kTokens * kGroups; ++i) {
      AddTerm(i / kGroups, i % kGroups, tile.at[i / kGroups][i % kGroups], Splat(1.0F));
    }
  }
};

// A slice of a packed panel.
struct SliceView {
  const std::byte* bytes;
  int first_column;
  int columns;
  bool last;
  const MixLevels* levels;
};

// For products whose weights are in the cache already.
struct NoPrefetcher {
  HWY_INLINE void Advance(int /*bytes*/) {}
};

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
