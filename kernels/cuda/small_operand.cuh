// Small blocks as an operand of the tensor cores. Each product is one block of 32 or half of one,
// so a lane needs a word of every 16 weights.
#pragma once

#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {

// Word j of lane i changes places with word i of lane j.
ASSAY_DEVICE void TransposeInQuad(uint32_t (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit < 4; bit *= 2) {
    const bool upper = Lane() & bit;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & bit) continue;
      const uint32_t other = __shfl_xor_sync(kAllLanes, upper ? words[i] : words[i + bit], bit);
      words[i] = upper ? other : words[i];
      words[i + bit] = upper ? words[i + bit] : other;
    }
  }
}

// From a lane's own 16 words of levels to its word of each 16 weights of the span.
template <typename Word>
ASSAY_DEVICE void SpreadInQuad(Word word, uint32_t (&spread)[16]) {
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    uint32_t words[4];
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) words[lane] = word(4 * part + lane);
    TransposeInQuad(words);
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) spread[4 * quarter + part] = words[quarter];
  }
}

// One span of a lane's two rows.
template <typename Block>
struct SmallOperand {
  using Q = Quarter<Block>;
  static constexpr int kSubs = 4 * Q::kSubs;

  ASSAY_DEVICE explicit SmallOperand(const Q (&rows)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      SpreadInQuad([&](int word) { return Signed(rows[r].Levels(word)); }, levels[r]);
#pragma unroll
      for (int sub = 0; sub < kSubs; ++sub) {
        const int owner = sub / Q::kSubs, own = sub % Q::kSubs;
        d[r][sub] = Q::D(__shfl_sync(kAllLanes, rows[r].PairOfD(own), owner, 4), own);
        if constexpr (Q::kHasMin) {
          min[r][sub] = HalfOf(__shfl_sync(kAllLanes, rows[r].PairOfMins(own), owner, 4), own);
        }
      }
    }
  }

  static ASSAY_DEVICE uint32_t Signed(uint32_t levels) {
    return Q::kZero == 0 ? levels : (levels + (128 - Q::kZero) * kEachByte) ^ 128 * kEachByte;
  }

  uint32_t levels[2][Q::kLevelWords];  // Signed.
  float d[2][kSubs], min[2][kSubs];
};

}  // namespace assay::cuda
