// A group is the weights that share a scale: a small block, or a sub-block of a super-block.
//
// The search minimizes sum(importance * error^2). Once each weight has a level, that is a quadratic
// in the group's scale and min with three coefficients. Scales, codes and units are searched on it
// without reading the weights again.
#if defined(ASSAY_GROUP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_GROUP_INL_H
#undef ASSAY_GROUP_INL_H
#else
#define ASSAY_GROUP_INL_H
#endif

#include <cstdint>

#include "kernels/encode/codebook-inl.h"
#include "kernels/encode/grid-inl.h"
#include "kernels/encode/job.h"
#include "kernels/encode/load-inl.h"
#include "kernels/encode/rounding-inl.h"

ASSAY_LANES_BEGIN

// weight = scale * level - min. In a form without mins, levels are signed and `min` is unused.
struct Grid {
  Floats scale, min;
};

// level = weight * slope + offset, before rounding.
struct Ruler {
  Floats slope, offset;
};

ASSAY_LANES_FN Ruler RulerOf(const Grid& grid) {
  const Floats slope = Ratio(1.0F, grid.scale);
  return {slope, grid.min * slope};
}

// The statistics of one choice of levels, weighted by importance. Without mins, means are zero.
struct Assignment {
  Floats mean_level;
  Floats spread;      // sum((level - mean_level)^2)
  Floats covariance;  // sum((level - mean_level) * weight)
};

struct Fit {
  Assignment assignment;
  Grid grid;  // Or the two codes, in a super-block.
  Floats cost;
};

// Per lane; a tie keeps `a`.
ASSAY_LANES_FN Fit Better(const Fit& a, const Fit& b) {
  return {{IfLess(b.cost, a.cost, b.assignment.mean_level, a.assignment.mean_level),
           IfLess(b.cost, a.cost, b.assignment.spread, a.assignment.spread),
           IfLess(b.cost, a.cost, b.assignment.covariance, a.assignment.covariance)},
          {IfLess(b.cost, a.cost, b.grid.scale, a.grid.scale),
           IfLess(b.cost, a.cost, b.grid.min, a.grid.min)},
          IfLess(b.cost, a.cost, b.cost, a.cost)};
}

struct Point {
  float x, y;
};

// One of `count` points that fill the unit square around the origin: x rises in even steps, and y
// turns by the golden ratio.
ASSAY_LANES_FN Point SpreadPoint(int index, int count) {
  return {(static_cast<float>(index) + 0.5F) * (1.0F / static_cast<float>(count)) - 0.5F,
          static_cast<float>(static_cast<int16_t>((index - count / 2) * 40503)) * 0x1p-16F};
}

template <typename Block>
class Group {
 public:
  static constexpr int kSize = Block::kForm.sub_size;
  static constexpr bool kHasMin = Block::kForm.has_min;
  static constexpr bool kHasCodebook = !Block::kForm.codebook.empty();

  // Reads the weights from `offset` on in each lane's block. False if the type cannot hold one.
  ASSAY_LANES_FN bool Load(const TileInput& tile, int offset, float emphasis) {
    LoadWeights(tile, offset, kStride, weights_);
    const bool held = Measure();
    Emphasize(emphasis);
    if (tile.importances != nullptr) WeighColumns(tile, offset);
    if constexpr (kHasMin) FindMean();
    if constexpr (GridBlock<Block>) FindTypicalMagnitude();
    return held;
  }

  ASSAY_LANES_FN Floats energy() const { return energy_; }
  ASSAY_LANES_FN Floats total() const { return total_; }
  ASSAY_LANES_FN Floats lowest() const { return lowest_; }

  // Gives each weight its nearest level. Nearly all the time is spent here. Even and odd weights
  // are summed apart, in order, to halve the chains of dependent additions.
  ASSAY_LANES_FN Assignment Assign(const Ruler& ruler) const {
    Floats sum[2] = {0.0F, 0.0F}, squares[2] = {0.0F, 0.0F}, products[2] = {0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const Floats level = kHasCodebook ? RoughCodebookValue(weights_[i], ruler.slope)
                                        : LiftedLevel(i, ruler) - kLift;
      const Floats weighed = importances_[i] * level;
      if constexpr (kHasMin) sum[i % 2] = sum[i % 2] + weighed;
      squares[i % 2] = MulAdd(weighed, level, squares[i % 2]);
      products[i % 2] = MulAdd(weighed, weights_[i], products[i % 2]);
    }
    Assignment result = {0.0F, squares[0] + squares[1], products[0] + products[1]};
    if constexpr (kHasMin) {
      const Floats levels = sum[0] + sum[1];
      const Floats mean_level = levels * per_total_;
      const Floats spread = result.spread - levels * mean_level;
      // A spread this small is rounding noise: all the weights share one level.
      const Floats noise = result.spread * 1e-5F;
      result = {mean_level, IfLess(noise, spread, spread, 0.0F),
                IfLess(noise, spread, result.covariance - levels * mean_, 0.0F)};
    }
    return result;
  }

  // In a grid, eight weights get their levels together.
  ASSAY_LANES_FN Assignment Assign(const Ruler& ruler) const requires GridBlock<Block> {
    Assignment result = {0.0F, 0.0F, 0.0F};
    for (int i = 0; i < kSize; i += 8) {
      const GridRun run = GridSearch<Block>::Nearest(&weights_[i], &importances_[i], ruler.slope);
      result = {0.0F, result.spread + run.squares, result.covariance + run.products};
    }
    return result;
  }

  ASSAY_LANES_FN Floats BestMin(const Assignment& a, Floats scale) const {
    return scale * a.mean_level - mean_;
  }

  ASSAY_LANES_FN Floats BestScale(const Assignment& a) const {
    const Floats free = Ratio(a.covariance, a.spread);
    if constexpr (kHasMin && kSuperBlock) {  // Its mins cannot be negative.
      const Floats levels = a.mean_level * total();
      const Floats through_zero =
          Ratio(MulAdd(levels, mean_, a.covariance), MulAdd(levels, a.mean_level, a.spread));
      return IfLess(BestMin(a, free), 0.0F, through_zero, free);
    }
    return free;
  }

  // The weighted error, less that of giving every weight the value of their mean.
  ASSAY_LANES_FN Floats Cost(const Assignment& a, const Grid& grid) const {
    Floats cost = grid.scale * MulAdd(grid.scale, a.spread, a.covariance * -2.0F);
    if constexpr (kHasMin) {
      const Floats miss = BestMin(a, grid.scale) - grid.min;
      cost = MulAdd(total_ * miss, miss, cost);
    }
    return cost;
  }

  // The best of the trials, if scale and min could be any numbers.
  ASSAY_LANES_FN Fit FitFreely(const Search& search) const {
    Fit best = {{0.0F, 0.0F, 0.0F}, {0.0F, 0.0F}, 0x1p127F};
    for (int trial = 0; trial < search.free_trials; ++trial) {
      const Assignment assignment = Assign(TrialRuler(search, trial));
      Grid grid = {BestScale(assignment), 0.0F};
      if constexpr (kHasMin) grid.min = BestMin(assignment, grid.scale);
      if constexpr (kHasMin && kSuperBlock) grid.min = Max(grid.min, 0.0F);
      best = Better(best, {assignment, grid, Cost(assignment, grid)});
    }
    return best;
  }

  // Writes each weight's nearest level, four to a word.
  ASSAY_LANES_FN void StoreLevels(const Grid& grid, Words* words) const {
    const Ruler ruler = RulerOf(grid);
    ASSAY_UNROLL
    for (int i = 0; i < kSize; i += 4) {
      words[i / 4] = LiftedToBytes({LiftedLevel(i, ruler), LiftedLevel(i + 1, ruler),
                                    LiftedLevel(i + 2, ruler), LiftedLevel(i + 3, ruler)},
                                   kZero);
    }
  }

  // Writes a word for each run of eight weights.
  ASSAY_LANES_FN void StoreLevels(const Grid& grid, Words* words) const requires GridBlock<Block> {
    const Floats slope = RulerOf(grid).slope;
    for (int i = 0; i < kSize; i += 8) {
      words[i / 8] = GridSearch<Block>::Nearest(&weights_[i], &importances_[i], slope).bits;
    }
  }

 private:
  static constexpr bool kSuperBlock = Block::kForm.family == Family::kSuperBlock;
  static constexpr int kStride = Block::kForm.block_size;
  static constexpr int kZero = Block::kForm.zero;
  static constexpr int kLowest = LimitsOf<Block>().lowest_value;
  static constexpr int kHighest = LimitsOf<Block>().highest_value;
  static constexpr float kLargestWeight = LimitsOf<Block>().largest_weight;

  ASSAY_LANES_FN bool Measure() {
    Floats lowest[2] = {weights_[0], weights_[1]}, highest[2] = {weights_[0], weights_[1]};
    Floats energy[2] = {0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) {
      lowest[i % 2] = Min(lowest[i % 2], weights_[i]);
      highest[i % 2] = Max(highest[i % 2], weights_[i]);
      energy[i % 2] = MulAdd(weights_[i], weights_[i], energy[i % 2]);
    }
    const Floats low = Min(lowest[0], lowest[1]);
    const Floats high = Max(highest[0], highest[1]);
    const Floats peak = IfLess(high, 0.0F - low, low, high);
    lowest_ = kSuperBlock ? Min(low, 0.0F) : low;  // Its mins cannot be negative.
    per_span_ = Ratio(1.0F, kHasMin ? high - lowest_ : peak);
    energy_ = energy[0] + energy[1];
    // Min and Max may drop a NaN, but the energy keeps it.
    return AllLess(IfLess(kLargestWeight, Abs(peak), 0x1p127F, energy_), 0x1p127F);
  }

  // Large weights tend to sit in the columns with large inputs, and plain least squares would clip
  // and shrink them.
  ASSAY_LANES_FN void Emphasize(float emphasis) {
    const Floats boost = Ratio(emphasis * kSize, energy_);
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) {
      importances_[i] = MulAdd(weights_[i] * boost, weights_[i], 1.0F);
    }
  }

  ASSAY_LANES_FN void WeighColumns(const TileInput& tile, int offset) {
    Floats factors[kSize];
    LoadImportances(tile, offset, kStride, factors);
    for (int i = 0; i < kSize; ++i) importances_[i] = importances_[i] * factors[i];
    if constexpr (kHasMin) {
      // Real columns differ by a million times, and then the spread would be lost in rounding.
      const Floats least = SumImportances() * 0x1p-13F;
      for (Floats& importance : importances_) importance = Max(importance, least);
    }
  }

  ASSAY_LANES_FN Floats SumImportances() const {
    Floats sums[2] = {0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) sums[i % 2] = sums[i % 2] + importances_[i];
    return sums[0] + sums[1];
  }

  ASSAY_LANES_FN void FindMean() {
    Floats sum[2] = {0.0F, 0.0F};
    ASSAY_UNROLL
    for (int i = 0; i < kSize; ++i) sum[i % 2] = MulAdd(importances_[i], weights_[i], sum[i % 2]);
    total_ = SumImportances();
    per_total_ = 1.0F / total_;
    mean_ = (sum[0] + sum[1]) * per_total_;
  }

  // A grid has few entries with large values, so the peak says little about the best scale. Nor
  // does one important weight, which some entry fits at any scale: here importances count only in
  // part.
  ASSAY_LANES_FN void FindTypicalMagnitude() {
    const Floats mean = SumImportances() * (1.0F / kSize);
    Floats sum = 0.0F, squares = 0.0F;
    for (int i = 0; i < kSize; ++i) {
      const Floats share = MulAdd(mean, 0.3F, Min(importances_[i], mean + mean));
      const Floats weighed = share * Abs(weights_[i]);
      sum = sum + weighed;
      squares = MulAdd(weighed, Abs(weights_[i]), squares);
    }
    per_span_ = Ratio(sum, squares);
  }

  ASSAY_LANES_FN Ruler TrialRuler(const Search& search, int trial) const {
    // A small block starts from the extremes themselves, which recovers weights on such a grid.
    constexpr int kPlain = kSuperBlock ? 0 : 1;
    Point inset = {0, 0};
    if (trial >= kPlain) {
      const Point point = SpreadPoint(trial - kPlain, search.free_trials - kPlain);
      inset = {search.inset + point.x * search.reach, search.inset + point.y * search.reach};
    }
    if constexpr (kHasMin) {
      const Floats slope = per_span_ * (kHighest + inset.x + inset.y);
      return {slope, -inset.x - lowest_ * slope};
    } else if constexpr (GridBlock<Block>) {
      return {per_span_ * inset.x, 0.0F};
    } else {
      // The peak belongs at the longer, negative end, but a long search tries the other too.
      const bool mirrored =
          kLowest < -kHighest && (kHasCodebook || search.free_trials > 16) && trial % 2 == 1;
      return {per_span_ * (mirrored ? kHighest + inset.x : kLowest - inset.x), 0.0F};
    }
  }

  ASSAY_LANES_FN Floats LiftedLevel(int i, const Ruler& ruler) const {
    if constexpr (kHasCodebook) return NearestCodebookLevel(weights_[i] * ruler.slope);
    const Floats lifted = kHasMin ? MulAdd(weights_[i], ruler.slope, ruler.offset) + kLift
                                  : MulAdd(weights_[i], ruler.slope, kLift);
    return ClampLifted(lifted, kLowest, kHighest);
  }

  Floats weights_[kSize];
  Floats importances_[kSize];
  Floats per_span_;  // One over the range, the signed peak or the typical magnitude.
  Floats energy_;    // sum(weight^2)

  // Only in a form with mins.
  Floats lowest_;
  Floats total_, per_total_;  // Of the importances.
  Floats mean_;
};

ASSAY_LANES_END

#endif
