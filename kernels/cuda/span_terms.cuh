// One token's span of activations in shared memory, and its terms with a unit of weights.
//
// Reads of shared memory bound these products. So a lane keeps its quarter of the activations in
// registers while the span stays the same, and neighbouring lanes take the same quarter of two
// rows, which makes their reads one.
#pragma once

#include "kernels/cuda/mix_levels.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

ASSAY_DEVICE int OwnRow() { return Lane() / 8 * 2 + Lane() % 2; }
ASSAY_DEVICE int OwnQuarter() { return Lane() / 2 % 4; }

template <typename Int>
ASSAY_DEVICE Int SumQuarters(Int value) {
  value += __shfl_xor_sync(kAllLanes, value, 2);
  return value + __shfl_xor_sync(kAllLanes, value, 4);
}

// Hands a term, from zero, through a row's quarters in turn. The last has the result.
template <typename Extend>
ASSAY_DEVICE float ChainThroughQuarters(Extend extend) {
  float term = extend(0.0F);
#pragma unroll
  for (int turn = 1; turn < 4; ++turn) term = extend(__shfl_up_sync(kAllLanes, term, 2));
  return term;
}

class FloatSpan {
 public:
  static constexpr bool kFloat = true;

  // Too large for registers.
  struct Part {
    const FloatSpan* span;

    // Called by a whole warp. The lane with a row's last quarter gets its term.
    template <typename Block>
    ASSAY_DEVICE float Term(const Quarter<Block>& weights,
                            const Codebooks<Block>& /*books*/) const {
      float chain = 0;
#pragma unroll
      for (int i = 0; i < kQuarter; i += 4) {
        const float4 x = span->values_[i / 4][OwnQuarter()];
        chain = fmaf(weights.Value(i), x.x, chain);
        chain = fmaf(weights.Value(i + 1), x.y, chain);
        chain = fmaf(weights.Value(i + 2), x.z, chain);
        chain = fmaf(weights.Value(i + 3), x.w, chain);
      }
      return ChainThroughQuarters([&](float term) { return term + chain; });
    }
  };

  // Called by a whole warp.
  ASSAY_DEVICE void Store(const Run& run, Family /*family*/, const Fault& /*fault*/) {
    const float* x = run.values;
    values_[Lane() % 8 * 2][Lane() / 8] = {x[0], x[1], x[2], x[3]};
    values_[Lane() % 8 * 2 + 1][Lane() / 8] = {x[4], x[5], x[6], x[7]};
  }

  ASSAY_DEVICE float TermStep() const { return 1; }

  template <typename Block>
  ASSAY_DEVICE Part OwnPart() const {
    return {this};
  }

 private:
  float4 values_[kQuarter / 4][4];
};

// A lane's quarter of rounded activations.
template <typename Block>
struct RoundedPart {
  using Q = Quarter<Block>;

  uint32_t words[Q::kLevelWords];
  int sums[Q::kSubs];
  float2 steps;  // Of each 32.

  ASSAY_DEVICE float Term(const Q& weights, [[maybe_unused]] const Codebooks<Block>& books) const {
    constexpr int kSubWords = Q::kLevelWords / Q::kSubs;
    int dots[Q::kSubs];
    float d[Q::kSubs];
#pragma unroll
    for (int sub = 0; sub < Q::kSubs; ++sub) {
      const auto add = [&](int dot, auto product) {
#pragma unroll
        for (int word = sub * kSubWords; word < (sub + 1) * kSubWords; ++word)
          dot = product(word, dot);
        return dot;
      };
      if constexpr (Q::kMixed) {
        const auto book = books.Select(weights, sub);
        const int high = add(0, [&](int i, int dot) {
          return SignedDot4(book.High(weights.Picks(i)), words[i], dot);
        });
        dots[sub] = add(256 * high, [&](int i, int dot) {
          return Dot4(book.Low(weights.Picks(i)), words[i], dot);
        });
        d[sub] = book.d;
      } else {
        const auto product = [&](int i, int dot) {
          return Dot4(weights.LiftedLevels(i), words[i], dot);
        };
        dots[sub] = add(-(Q::kZero << Q::Lift(sub)) * sums[sub], product) >> Q::Lift(sub);
        if constexpr (!Q::kSuper) d[sub] = Q::D(weights.PairOfD(sub), sub);
      }
    }
    if constexpr (Q::kSuper) {
      return SuperTerm(weights, dots);
    } else {
      return SmallTerm(weights, dots, d);
    }
  }

 private:
  ASSAY_DEVICE float SuperTerm(const Q& weights, const int* dots) const {
    int dot = 0, min_dot = 0;
#pragma unroll
    for (int sub = 0; sub < Q::kSubs; ++sub) {
      dot += weights.Scale(sub) * dots[sub];
      min_dot += weights.Min(sub) * sums[sub];
    }
    if constexpr (Q::kHasMin) min_dot = SumQuarters(min_dot);
    const uint32_t header = weights.Header(OwnQuarter(), SumQuarters<uint32_t>);
    return SuperBlockTerm<Q::kHasMin>(Q::D(header, 0), SumQuarters(dot), HalfOf(header, 1),
                                      min_dot);
  }

  ASSAY_DEVICE float SmallTerm(const Q& weights, const int* dots, const float* d) const {
    return ChainThroughQuarters([&](float term) {
#pragma unroll
      for (int sub = 0; sub < Q::kSubs; ++sub) {
        const float step = 2 * sub < Q::kSubs ? steps.x : steps.y;
        term = AddSmallBlock(term, d[sub], dots[sub], step);
        if constexpr (Q::kHasMin)
          term = AddSmallBlockMin(term, HalfOf(weights.PairOfMins(sub), sub), sums[sub], step);
      }
      return term;
    });
  }
};

// As FloatSpan, for both quantized families.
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
  ASSAY_DEVICE RoundedPart<Block> OwnPart() const {
    RoundedPart<Block> part;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 four = bytes_[i][OwnQuarter()];
      memcpy(&part.words[4 * i], &four, sizeof(four));
    }
    const int4 sums = sums_[OwnQuarter()];
    if constexpr (Quarter<Block>::kSubs == 4) {
      memcpy(part.sums, &sums, sizeof(sums));
    } else {
      part.sums[0] = sums.x + sums.y, part.sums[1] = sums.z + sums.w;
    }
    part.steps = steps_[OwnQuarter()];
    return part;
  }

 private:
  uint4 bytes_[4][4];  // [16 values][quarter]
  int4 sums_[4];       // Of each 16 bytes.
  float2 steps_[4];    // Of each 32.
  float term_step_;
};

}  // namespace assay::cuda
