// Finds the best entry of an IQ2 or IQ3 grid for a run of weights, by trying them all.
//
// An entry's error is a sum over its weights. So the errors of every possible lower and upper half
// are listed first, and an entry then takes one step: a minimum, over the lower halves that go with
// one upper half. Errors are integers with the magnitudes' indices in their low bits, so the least
// of them names its entry.
#if defined(ASSAY_GRID_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_GRID_INL_H
#undef ASSAY_GRID_INL_H
#else
#define ASSAY_GRID_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/blocks/grid_blocks.h"
#include "kernels/encode/rounding-inl.h"

ASSAY_LANES_BEGIN

// Eight weights' place in a grid.
struct GridRun {
  Words bits;       // As in UnpackedGridBlock.
  Floats squares;   // sum(importance * value^2)
  Floats products;  // sum(importance * value * weight)
};

template <typename Block>
class GridSearch {
 public:
  // The best for weights * slope.
  static ASSAY_LANES_OUTLINED GridRun Nearest(const Floats* weights, const Floats* importances,
                                              Floats slope) {
    Floats pulls[8], targets[8];
    Words signs = 0U, odd = 0U;
    ASSAY_UNROLL
    for (int i = 0; i < 8; ++i) {
      const Words sign = ShiftRight(ToBits(weights[i]), 31);
      signs = signs + ShiftLeft(sign, i);
      odd = odd ^ (0U - sign);
      pulls[i] = importances[i] * Abs(weights[i]);
    }
    // Where the number of minus signs must be even, the weight that cares least takes a wrong one.
    const Words flip = kEvenSigns ? Least(pulls) & odd : 0U;
    ASSAY_UNROLL
    for (int i = 0; i < 8; ++i) {
      targets[i] =
          FromBits(ToBits(Abs(weights[i]) * slope) ^ (ShiftLeft(flip, 31 - i) & 0x80000000U));
    }
    Words entries = BestEntry(targets, importances);
    if constexpr (kValues == 4) {
      entries = entries + ShiftLeft(BestEntry(targets + 4, importances + 4), kEntryBits);
    }

    GridRun run = {ShiftLeft(entries, 8) + signs, 0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < 8; ++i) {
      const Floats value = MagnitudeAt(ShiftRight(entries, i * kBits) & ((1U << kBits) - 1));
      pulls[i] = pulls[i] * value;
      run.squares = MulAdd(importances[i] * value, value, run.squares);
      run.products = run.products + pulls[i];
    }
    if constexpr (kEvenSigns) {  // With the magnitudes known, another weight may care less.
      const Words wrong = Least(pulls) & odd;
      run.bits = run.bits ^ (wrong & 0xffU);
      run.products = MulAdd(FromBits(wrong & ~0xffU), -2.0F, run.products);
    }
    return run;
  }

 private:
  using Grid = typename Block::Grid;

  static constexpr bool kEvenSigns = !requires(Block block) { block.signs; };
  static constexpr int kValues = Grid::kValues;
  static constexpr int kBits = Grid::kBits;
  static constexpr int kEntryBits = kValues * kBits;
  static constexpr int kHalfBits = kEntryBits / 2;
  static constexpr int kQuarterBits = kEntryBits / 4;
  static constexpr int kMagnitudes = kBits == 2 ? 3 : 8;
  static constexpr float kUnit = Block::kForm.d_unit;  // Part of each value here, and not of d.
  static constexpr float kLargest = Block::kForm.codebook[kMagnitudes - 1] * kUnit;
  static constexpr float kLeastShare = 1.0F / 256;  // Of a run's importance, for each weight.

  static ASSAY_LANES_FN Floats MagnitudeAt(Words index) {
    constexpr Codebook kCodebook = Block::kForm.codebook;
    return LookUp(kCodebook, index) * kUnit;
  }

  // The least of values that are not negative. Its lowest byte is replaced by the bit of its place.
  static ASSAY_LANES_FN Words Least(const Floats (&values)[8]) {
    Words least = INT32_MAX;
    ASSAY_UNROLL
    for (int i = 0; i < 8; ++i) least = MinSigned(least, (ToBits(values[i]) & ~0xffU) + (1U << i));
    return least;
  }

  // Minimizes sum(importance * value * (value - 2 * target)).
  static ASSAY_LANES_FN Words BestEntry(const Floats* targets, const Floats* importances) {
    Floats total = 0.0F, bound = 0.0F, shares[kValues];
    ASSAY_UNROLL
    for (int i = 0; i < kValues; ++i) total = total + importances[i];
    ASSAY_UNROLL
    for (int i = 0; i < kValues; ++i) {
      // Beside a very important weight, the others' errors would round to nothing.
      shares[i] = Max(importances[i], total * kLeastShare);
      bound = MulAdd(shares[i], MulAdd(Abs(targets[i]), 2.0F, kLargest), bound);
    }
    // The largest error that this run could have takes the integers' range.
    constexpr float kRange = (1 << (31 - kEntryBits)) - 16;
    const Floats unit = (kRange / kLargest) / bound;

    Words quarters[4][1 << kQuarterBits];
    ASSAY_UNROLL
    for (int q = 0; q < 4; ++q) {
      ListQuarter(targets, shares, q * kValues / 4, unit, quarters[q]);
    }
    Words lower[1 << kHalfBits];
    ASSAY_UNROLL
    for (int high = 0; high < 1 << kQuarterBits; ++high) {
      ASSAY_UNROLL
      for (int low = 0; low < 1 << kQuarterBits; ++low) {
        if (!IsQuarter(high) || !IsQuarter(low)) continue;
        lower[high << kQuarterBits | low] = quarters[1][high] + quarters[0][low];
      }
    }
    const Words best =
        BestOfAll(quarters, lower, std::make_integer_sequence<int, 1 << kHalfBits>());
    return best & ((1U << kEntryBits) - 1);
  }

  static ASSAY_LANES_FN constexpr bool IsQuarter(int bits) {
    return kBits == 3 || (bits % 4 < kMagnitudes && bits / 4 < kMagnitudes);
  }

  // The errors of each choice for the one weight or two from `first` on.
  static ASSAY_LANES_FN void ListQuarter(const Floats* targets, const Floats* importances,
                                         int first, Floats unit,
                                         Words (&errors)[1 << kQuarterBits]) {
    constexpr Codebook kCodebook = Block::kForm.codebook;
    Words single[kValues / 4][kMagnitudes];
    ASSAY_UNROLL
    for (int k = 0; k < kValues / 4; ++k) {
      const int i = first + k;
      const Floats square = importances[i] * unit, line = targets[i] * square;
      ASSAY_UNROLL
      for (int m = 0; m < kMagnitudes; ++m) {
        const float value = static_cast<float>(kCodebook[m]) * kUnit;
        const Floats lifted = MulAdd(square, value * value, MulAdd(line, -2 * value, kLift));
        single[k][m] =
            ShiftLeft(ToBits(lifted), kEntryBits) + static_cast<uint32_t>(m << (i * kBits));
      }
    }
    ASSAY_UNROLL
    for (int bits = 0; bits < 1 << kQuarterBits; ++bits) {
      if constexpr (kValues == 4) {
        errors[bits] = single[0][bits];
      } else if (IsQuarter(bits)) {
        errors[bits] = single[0][bits % 4] + single[1][bits / 4];
      }
    }
  }

  // Where the entries with this upper half start.
  static constexpr int RowStart(int upper) {
    return std::ranges::lower_bound(Grid::kEntries, upper << kHalfBits) - Grid::kEntries.begin();
  }
  template <int kUpper>
  static constexpr int kRowStart = RowStart(kUpper);
  template <int kIndex>
  static constexpr int kLowerHalf = Grid::kEntries[kIndex] % (1 << kHalfBits);

  template <int... kUppers>
  static ASSAY_LANES_FN Words BestOfAll(const Words (&quarters)[4][1 << kQuarterBits],
                                        const Words* lower,
                                        std::integer_sequence<int, kUppers...> /*uppers*/) {
    Words best = INT32_MAX;
    (TryRow<kUppers>(
         quarters, lower, best,
         std::make_integer_sequence<int, kRowStart<kUppers + 1> - kRowStart<kUppers>>()),
     ...);
    return best;
  }

  template <int kUpper, int... kPlaces>
  static ASSAY_LANES_FN void TryRow(const Words (&quarters)[4][1 << kQuarterBits],
                                    [[maybe_unused]] const Words* lower, Words& best,
                                    std::integer_sequence<int, kPlaces...> /*places*/) {
    if constexpr (sizeof...(kPlaces) > 0) {
      Words least = INT32_MAX;
      ((least = MinSigned(least, lower[kLowerHalf<kRowStart<kUpper> + kPlaces>])), ...);
      const Words upper =
          quarters[3][kUpper >> kQuarterBits] + quarters[2][kUpper % (1 << kQuarterBits)];
      best = MinSigned(best, upper + least);
    }
  }
};

ASSAY_LANES_END

#endif
