// One token's span of activations in shared memory, and its terms with a unit of weights. The
// quarter comes last in each array because the lanes of a quad read side by side.
#pragma once

#include "kernels/cuda/mix_levels.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

// Hands a term, from zero, through the lanes of a quad in turn. The last lane has the result.
template <typename Extend>
ASSAY_DEVICE float ChainThroughQuad(Extend extend) {
  float term = extend(0.0F);
#pragma unroll
  for (int turn = 1; turn < 4; ++turn) term = extend(__shfl_up_sync(kAllLanes, term, 1));
  return term;
}

class FloatSpan {
 public:
  static constexpr bool kFloat = true;

  // Called by a whole warp.
  ASSAY_DEVICE void Store(const Run& run, Family /*family*/, const Fault& /*fault*/) {
    const float* x = run.values;
    values_[Lane() % 8 * 2][Lane() / 8] = {x[0], x[1], x[2], x[3]};
    values_[Lane() % 8 * 2 + 1][Lane() / 8] = {x[4], x[5], x[6], x[7]};
  }

  ASSAY_DEVICE float TermStep() const { return 1; }

  // Called by a whole warp. The last lane of each quad gets its row's term.
  template <typename Block>
  ASSAY_DEVICE float Term(const Quarter<Block>& weights,
                          const Codebooks<Block, false>& /*books*/) const {
    float chain = 0;
#pragma unroll
    for (int i = 0; i < kQuarter; i += 4) {
      const float4 x = values_[i / 4][QuadLane()];
      chain = fmaf(weights.Value(i), x.x, chain);
      chain = fmaf(weights.Value(i + 1), x.y, chain);
      chain = fmaf(weights.Value(i + 2), x.z, chain);
      chain = fmaf(weights.Value(i + 3), x.w, chain);
    }
    return ChainThroughQuad([&](float term) { return term + chain; });
  }

 private:
  float4 values_[kQuarter / 4][4];
};

// The same members, for both quantized families.
class RoundedSpan {
 public:
  static constexpr bool kFloat = false;

  ASSAY_DEVICE void Store(const Run& run, Family family, const Fault& fault) {
    const bool is_super = family == Family::kSuperBlock;
    const int lane = Lane();
    const RoundedRun rounded = is_super ? RoundRun<kSpan>(run, fault) : RoundRun<32>(run, fault);
    reinterpret_cast<uint2*>(&bytes_[lane % 8 / 2][lane / 8])[lane % 2] = rounded.bytes;
    const int sum = ReduceSum<2>(rounded.sum);
    if (lane % 2 == 0) reinterpret_cast<int*>(sums_)[lane / 2] = sum;
    if (lane % 4 == 0) reinterpret_cast<float*>(steps_)[lane / 4] = rounded.step;
    if (lane == 0) term_step_ = is_super ? rounded.step : 1;
  }

  ASSAY_DEVICE float TermStep() const { return term_step_; }

  template <typename Block>
  ASSAY_DEVICE float Term(const Quarter<Block>& weights,
                          const Codebooks<Block, false>& /*books*/) const {
    using Q = Quarter<Block>;
    const int4 sixteens = sums_[QuadLane()];
    const int sums[4] = {Q::kSubs == 4 ? sixteens.x : sixteens.x + sixteens.y,
                         Q::kSubs == 4 ? sixteens.y : sixteens.z + sixteens.w, sixteens.z,
                         sixteens.w};
    int dots[Q::kSubs];
#pragma unroll
    for (int sub = 0; sub < Q::kSubs; ++sub) dots[sub] = -Q::kZero * sums[sub];
#pragma unroll
    for (int word = 0; word < Q::kLevelWords; word += 4) {
      const uint4 x = bytes_[word / 4][QuadLane()];
      int& dot = dots[word * Q::kSubs / Q::kLevelWords];
      dot = Dot4(weights.Levels(word), x.x, dot);
      dot = Dot4(weights.Levels(word + 1), x.y, dot);
      dot = Dot4(weights.Levels(word + 2), x.z, dot);
      dot = Dot4(weights.Levels(word + 3), x.w, dot);
    }
    if constexpr (Q::kSuper) {
      return SuperTerm(weights, dots, sums);
    } else {
      return SmallTerm(weights, dots, sums);
    }
  }

  template <typename Block>
  ASSAY_DEVICE float Term(const Quarter<Block>& weights,
                          const Codebooks<Block, true>& books) const {
    const float2 steps = steps_[QuadLane()];
    float d[4];
    int dots[4];
#pragma unroll
    for (int sub = 0; sub < 4; ++sub) {
      const auto book = books.Select(weights, sub);
      const uint4 four = bytes_[sub][QuadLane()];
      const uint32_t x[4] = {four.x, four.y, four.z, four.w};
      int dot = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        dot = SignedDot4(book.High(weights.Picks(4 * sub + i)), x[i], dot);
      dot *= 256;
#pragma unroll
      for (int i = 0; i < 4; ++i) dot = Dot4(book.Low(weights.Picks(4 * sub + i)), x[i], dot);
      d[sub] = book.d, dots[sub] = dot;
    }
    return ChainThroughQuad([&](float term) {
#pragma unroll
      for (int sub = 0; sub < 4; ++sub)
        term = AddSmallBlock(term, d[sub], dots[sub], sub < 2 ? steps.x : steps.y);
      return term;
    });
  }

 private:
  template <typename Q>
  static ASSAY_DEVICE float SuperTerm(const Q& weights, const int* dots, const int* sums) {
    int dot = 0, min_dot = 0;
#pragma unroll
    for (int sub = 0; sub < Q::kSubs; ++sub) {
      dot += weights.Scale(sub) * dots[sub];
      min_dot += weights.Min(sub) * sums[sub];
    }
    if constexpr (Q::kHasMin) min_dot = ReduceSum<4>(min_dot);
    const uint32_t header = weights.Header();
    return SuperBlockTerm<Q::kHasMin>(Q::D(header, 0), ReduceSum<4>(dot), HalfOf(header, 1),
                                      min_dot);
  }

  template <typename Q>
  ASSAY_DEVICE float SmallTerm(const Q& weights, const int* dots, const int* sums) const {
    const float2 steps = steps_[QuadLane()];
    return ChainThroughQuad([&](float term) {
#pragma unroll
      for (int sub = 0; sub < Q::kSubs; ++sub) {
        const float step = 2 * sub < Q::kSubs ? steps.x : steps.y;
        term = AddSmallBlock(term, Q::D(weights.PairOfD(sub), sub), dots[sub], step);
        if constexpr (Q::kHasMin) {
          term = AddSmallBlockMin(term, HalfOf(weights.PairOfMins(sub), sub), sums[sub], step);
        }
      }
      return term;
    });
  }

  uint4 bytes_[4][4];  // [16 values][quarter]
  int4 sums_[4];       // Of each 16 bytes.
  float2 steps_[4];    // Of each 32.
  float term_step_;
};

}  // namespace assay::cuda
