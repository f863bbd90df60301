// The search for a super-block. Each group's scale and min are small integers, its codes, times
// two float16 units that the whole block shares.
#if defined(ASSAY_SUPER_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_SUPER_BLOCK_INL_H
#undef ASSAY_SUPER_BLOCK_INL_H
#else
#define ASSAY_SUPER_BLOCK_INL_H
#endif

#include <cstddef>
#include <type_traits>

#include "kernels/encode/group-inl.h"
#include "kernels/encode/pack.h"

ASSAY_LANES_BEGIN

template <typename Block>
class SuperBlockSearch {
 public:
  using Unpacked = std::conditional_t<GridBlock<Block>, UnpackedGridBlock, UnpackedSuperBlock>;

  ASSAY_LANES_FN bool Run(const TileInput& tile, const Search& search, Unpacked (&out)[kLanes]) {
    Grid top = {0.0F, 0.0F};
    for (int g = 0; g < kGroups; ++g) {
      if (!groups_[g].Load(tile, g * kGroupSize, search.emphasis)) return false;
      fits_[g] = groups_[g].FitFreely(search);
      top = {Max(top.scale, Abs(fits_[g].grid.scale)), Max(top.min, fits_[g].grid.min)};
    }
    units_ = UnitsFor(top, {kHighestCode, kHighestCode});
    if (search.unit_trials > 0) TryUnits(top, search.unit_trials);
    for (int round = 0; round < search.rounds; ++round) {
      for (int g = 0; g < kGroups; ++g) ChooseCodes(g, search.coded_trials);
      RefitUnits();
    }
    if constexpr (GridBlock<Block>) {  // No value of a grid is zero.
      units_.scale = IfLess(top.scale, 0x1p-26F, 0.0F, units_.scale);
    } else {
      ScaleFlatGroups();
    }
    Store(out);
    return true;
  }

 private:
  static constexpr int kGroupSize = Group<Block>::kSize;
  static constexpr int kGroups = Block::kForm.block_size / kGroupSize;
  static constexpr bool kHasMin = Group<Block>::kHasMin;
  static constexpr int kLowestCode = LimitsOf<Block>().lowest_code;
  static constexpr int kHighestCode = LimitsOf<Block>().highest_code;
  static constexpr int kCodeStep = GridBlock<Block> ? 2 : 1;

  static ASSAY_LANES_FN Grid Times(const Grid& a, const Grid& b) {
    return {a.scale * b.scale, a.min * b.min};
  }
  static ASSAY_LANES_FN Grid Reciprocal(const Grid& units) {
    return {Ratio(1.0F, units.scale), Ratio(1.0F, units.min)};
  }
  static ASSAY_LANES_FN Floats NearestCode(Floats value) {
    if constexpr (GridBlock<Block>) {
      const Floats half = ClampLifted(MulAdd(value, 0.5F, -0.5F) + kLift, 0, kHighestCode / 2);
      return MulAdd(half - kLift, 2.0F, 1.0F);
    }
    return ClampLifted(value + kLift, kLowestCode, kHighestCode) - kLift;
  }

  // Never zero, so that tiny weights are kept as far as float16 allows.
  static ASSAY_LANES_FN Floats UnitFor(Floats top, float code) {
    return RoundToHalf(Max(MulAdd(top, 1.0F / code, kSubnormalNudge), 0x1p-24F));
  }

  // Units that put the largest scale and min on the given codes.
  static ASSAY_LANES_FN Grid UnitsFor(const Grid& top, Point codes) {
    return {UnitFor(top.scale, codes.x), UnitFor(top.min, codes.y)};
  }

  ASSAY_LANES_FN Fit WithScaleCode(int g, const Assignment& a, Floats code, const Grid& units,
                                   const Grid& per_unit) const {
    Grid codes = {code, 0.0F};
    if constexpr (kHasMin) {
      codes.min = NearestCode(groups_[g].BestMin(a, code * units.scale) * per_unit.min);
    }
    return {a, codes, groups_[g].Cost(a, Times(codes, units))};
  }

  // Rounding a small code down cuts off the grid's ends, which costs more than a coarser grid once
  // levels are assigned again. This bound, before rounding, lets each end lose one step.
  static ASSAY_LANES_FN Floats LeastCode(Floats ideal) {
    constexpr float kShare = 1 - 2.0F / (1 << Block::kForm.level_bits);
    return IfLess(ideal, 0.5F, 0.0F, MulAdd(ideal, kShare, 0.5F));
  }

  // The best codes for given levels. With mins, the scale code on either side of the ideal may be
  // the one that a min code makes up for.
  ASSAY_LANES_FN Fit FitCodes(int g, const Assignment& a, const Grid& units,
                              const Grid& per_unit) const {
    const Floats ideal = groups_[g].BestScale(a) * per_unit.scale;
    const Floats least = LeastCode(Abs(ideal));
    if constexpr (kHasMin) {
      return Better(WithScaleCode(g, a, NearestCode(Max(ideal - 0.5F, least)), units, per_unit),
                    WithScaleCode(g, a, NearestCode(ideal + 0.5F), units, per_unit));
    } else if constexpr (GridBlock<Block>) {
      return WithScaleCode(g, a, NearestCode(ideal), units, per_unit);
    } else {
      const Floats code = IfLess(ideal, 0.0F, Min(ideal, 0.0F - least), Max(ideal, least));
      return WithScaleCode(g, a, NearestCode(code), units, per_unit);
    }
  }

  // Other units may put all the groups nearer to whole codes.
  ASSAY_LANES_FN void TryUnits(const Grid& top, int count) {
    constexpr float kCenter = kHighestCode < 16 ? kHighestCode : kHighestCode * 0.96F;
    constexpr float kWidth = kHighestCode * (kHighestCode < 16 ? 0.2F : 0.1F);
    Floats least = 0x1p127F;
    for (int trial = 0; trial <= count; ++trial) {
      const Point point = SpreadPoint(trial - 1, count);
      const Point codes = {kCenter + point.x * kWidth, kCenter + point.y * kWidth};
      const Grid units = trial == 0 ? units_ : UnitsFor(top, codes);
      const Grid per_unit = Reciprocal(units);
      Floats cost = 0.0F;
      for (int g = 0; g < kGroups; ++g) {
        cost = cost + FitCodes(g, fits_[g].assignment, units, per_unit).cost;
      }
      KeepUnitsIfLess(cost, least, units);
      least = Min(least, cost);
    }
  }

  ASSAY_LANES_FN void KeepUnitsIfLess(Floats cost, Floats least, const Grid& units) {
    units_ = {IfLess(cost, least, units.scale, units_.scale),
              IfLess(cost, least, units.min, units_.min)};
  }

  // Rounding to codes changes which levels are best, so the levels of those codes and of their
  // neighbours compete with the ones found so far.
  ASSAY_LANES_FN void ChooseCodes(int g, int trials) {
    const Grid per_unit = Reciprocal(units_);
    Fit best = FitCodes(g, fits_[g].assignment, units_, per_unit);
    const Grid center = best.grid;
    for (int trial = 0; trial < trials; ++trial) {
      // With mins, each scale gets three mins.
      const int scale_step = kCodeStep * ZigZag(kHasMin ? trial / 3 : trial);
      const int min_step = ZigZag(trial % 3);
      const Grid codes = {center.scale + static_cast<float>(scale_step),
                          center.min + static_cast<float>(min_step)};
      const Assignment assignment = groups_[g].Assign(RulerOf(Times(codes, units_)));
      best = Better(best, FitCodes(g, assignment, units_, per_unit));
    }
    fits_[g] = best;
  }

  ASSAY_LANES_FN Floats CostWith(const Grid& units) const {
    Floats cost = 0.0F;
    for (int g = 0; g < kGroups; ++g) {
      cost = cost + groups_[g].Cost(fits_[g].assignment, Times(fits_[g].grid, units));
    }
    return cost;
  }

  // A Newton step on the units, with codes and levels fixed. It is kept if it still wins as
  // float16.
  ASSAY_LANES_FN void RefitUnits() {
    // The curvatures start above zero, so that a unit whose codes are all zero stays as it is.
    Floats scale_scale = 0.01F, scale_min = 0.0F, min_min = 0.01F;
    Floats scale_pull = 0.0F, min_pull = 0.0F, cost = 0.0F;
    for (int g = 0; g < kGroups; ++g) {
      const auto& [a, codes, group_cost] = fits_[g];
      const Grid grid = Times(codes, units_);
      Floats squares = a.spread;
      Floats pull = a.covariance - grid.scale * a.spread;
      if constexpr (kHasMin) {
        const Floats levels = a.mean_level * groups_[g].total();
        const Floats miss = groups_[g].BestMin(a, grid.scale) - grid.min;
        squares = MulAdd(levels, a.mean_level, squares);
        pull = pull - levels * miss;
        scale_min = MulAdd(codes.scale * codes.min, levels, scale_min);
        min_min = MulAdd(codes.min * codes.min, groups_[g].total(), min_min);
        min_pull = MulAdd(codes.min * miss, groups_[g].total(), min_pull);
      }
      scale_scale = MulAdd(codes.scale * codes.scale, squares, scale_scale);
      scale_pull = MulAdd(codes.scale, pull, scale_pull);
      cost = cost + group_cost;
    }
    const Floats inverse = Ratio(1.0F, scale_scale * min_min - scale_min * scale_min);
    const Floats scale_step = (scale_pull * min_min + min_pull * scale_min) * inverse;
    const Floats min_step = (min_pull * scale_scale + scale_pull * scale_min) * inverse;
    const Grid units = {RoundToHalf(Max(units_.scale + scale_step, 0.0F)),
                        RoundToHalf(Max(units_.min + min_step, 0.0F))};
    KeepUnitsIfLess(CostWith(units), cost, units);
  }

  // A group far smaller than the others gets no scale, and so one value for all its weights. The
  // least scale keeps that value as a level, and adds levels on both sides of it.
  ASSAY_LANES_FN void ScaleFlatGroups() {
    const Grid per_unit = Reciprocal(units_);
    for (int g = 0; g < kGroups; ++g) {
      Grid& codes = fits_[g].grid;
      if constexpr (kHasMin) {
        const Floats min = codes.min * units_.min;
        const Floats below = NearestCode((0.0F - min - groups_[g].lowest()) * per_unit.scale);
        const Floats lowered = NearestCode(MulAdd(below, units_.scale, min) * per_unit.min);
        codes.min = IfLess(codes.scale, 1.0F, lowered, codes.min);
      }
      Floats least = 1.0F;
      if constexpr (Group<Block>::kHasCodebook) {  // It has no zero, so zeros need that scale.
        least = IfLess(units_.scale * units_.scale * kGroupSize, groups_[g].energy(), 1.0F, 0.0F);
      }
      codes.scale = IfLess(Abs(codes.scale), 1.0F, least, codes.scale);
    }
  }

  ASSAY_LANES_FN void Store(Unpacked (&out)[kLanes]) const {
    constexpr int kScales = offsetof(Unpacked, scales) / 4;
    constexpr int kUnits = offsetof(Unpacked, d) / 4;
    Words words[kUnits + 1];
    for (int g = 0; g < kGroups; ++g) {
      groups_[g].StoreLevels(Times(fits_[g].grid, units_), &words[g * kScales / kGroups]);
    }
    for (int word = 0; word < 4; ++word) {
      Floats scales[4], mins[4];
      for (int k = 0; k < 4; ++k) {
        const Grid& codes = fits_[(4 * word + k) % kGroups].grid;  // Eight fill the fields twice.
        scales[k] = (codes.scale - kLowestCode) * (1.0F / kCodeStep) + kLift;
        mins[k] = codes.min + kLift;
      }
      words[kScales + word] = LiftedToBytes(scales, 0);
      if constexpr (!GridBlock<Block>)
        words[offsetof(Unpacked, mins) / 4 + word] = LiftedToBytes(mins, 0);
    }
    words[kUnits] = HalfBits(units_.scale) + ShiftLeft(HalfBits(units_.min), 16);
    StoreLanes(words, out);
  }

  Group<Block> groups_[kGroups];
  Fit fits_[kGroups];
  Grid units_;  // d and dmin.
};

ASSAY_LANES_END

#endif
