// One span of a quantized matrix product on tensor cores: 16 rows, which a warp unpacks into its
// registers once, against octets of eight tokens in shared memory.
#pragma once

#include "kernels/cuda/mix_levels.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/small_operand.cuh"
#include "kernels/cuda/super_limbs.cuh"

namespace assay::cuda {

constexpr int kOctetTokens = 8;

// Activations for super-blocks. Lane 4 * token + quarter reads that quarter.
struct SuperOctet {
  static constexpr int kGroupSize = kSpan;

  uint4 bytes[4][kWarpLanes];
  int8_t sums[kWarpLanes][2][4];  // Of each 16 bytes, as 128 * first + second.
  float steps[kOctetTokens];

  // Called by a whole warp.
  ASSAY_DEVICE void Store(int token, const RoundedRun& rounded) {
    const int lane = Lane(), reader = 4 * token + lane / 8, chunk = lane % 8 / 2;
    reinterpret_cast<uint2*>(&bytes[chunk][reader])[lane % 2] = rounded.bytes;
    const int sum = ReduceSum<2>(rounded.sum);
    sums[reader][lane % 2][chunk] = lane % 2 == 0 ? sum >> 7 : sum & 127;
    if (lane == 0) steps[token] = rounded.step;
  }
};

// Activations for small blocks. Each product is one block of 32 or half of one, so a lane reads a
// word of every 16 bytes.
struct SmallOctet {
  static constexpr int kGroupSize = 32;

  uint4 bytes[4][kWarpLanes];  // [block / 2][lane], block % 2 in its halves
  alignas(
      16) float steps[4][kOctetTokens / 2][2][2];  // [block / 2][token / 2][block % 2][token % 2]
  alignas(16) int sums[4][kOctetTokens / 2][2][2];

  // Called by a whole warp.
  ASSAY_DEVICE void Store(int token, const RoundedRun& rounded) {
    const int block = Quad();
    uint4* readers = &bytes[block / 2][4 * token + QuadLane() % 2 * 2];
    reinterpret_cast<uint32_t*>(&readers[0])[Lane() % 8 / 2] = rounded.bytes.x;
    reinterpret_cast<uint32_t*>(&readers[1])[Lane() % 8 / 2] = rounded.bytes.y;
    const int sum = ReduceSum<4>(rounded.sum);
    if (QuadLane() != 0) return;
    steps[block / 2][token / 2][block % 2][token % 2] = rounded.step;
    sums[block / 2][token / 2][block % 2][token % 2] = sum;
  }
};

template <typename Block>
class SuperTile {
 public:
  using Q = Quarter<Block>;
  using Octet = SuperOctet;

  ASSAY_DEVICE SuperTile(const Q (&rows)[2], const Codebooks<Block> (&/*books*/)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const uint32_t header = rows[r].Header();
      d_[r] = Limbs::D(header);
      dmin_[r] = HalfOf(header, 1);
      mins_[r] = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) mins_[r] |= rows[r].Min(i * Q::kSubs / 4) << 8 * i;
#pragma unroll
      for (int word = 0; word < Q::kLevelWords; ++word) {
        Limbs::Split(rows[r], word, high_[r][word], low_[r][word]);
      }
    }
  }

  ASSAY_DEVICE void AddTerms(const Octet& octet, float (&sums)[4]) const {
    int high[4] = {}, low[4] = {}, min_high[4] = {}, min_low[4] = {};
#pragma unroll
    for (int word = 0; word < Q::kLevelWords; word += 4) {
      const uint4 x = octet.bytes[word / 4][Lane()];
      Mma<kHighBytes>(high, FourWords(&high_[0][word]), FourWords(&high_[1][word]), x);
      if constexpr (!Limbs::kOneLimb) {
        Mma<Bytes::kUnsigned>(low, FourWords(&low_[0][word]), FourWords(&low_[1][word]), x);
      }
    }
    if constexpr (Q::kHasMin) {
      const uint2 limbs = *reinterpret_cast<const uint2*>(octet.sums[Lane()]);
      Mma<Bytes::kUnsigned>(min_high, mins_[0], mins_[1], limbs.x);
      Mma<Bytes::kUnsigned>(min_low, mins_[0], mins_[1], limbs.y);
    }
    const float2 steps = reinterpret_cast<const float2*>(octet.steps)[QuadLane()];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float term = SuperBlockTerm<Q::kHasMin>(d_[i / 2], high[i] * Limbs::kRadix + low[i],
                                                    dmin_[i / 2], min_high[i] * 128 + min_low[i]);
      sums[i] = AddTerm(sums[i], term, i % 2 == 0 ? steps.x : steps.y);
    }
  }

 private:
  using Limbs = SuperLimbs<Block>;
  static constexpr Bytes kHighBytes = Limbs::kHighIsSigned ? Bytes::kSigned : Bytes::kUnsigned;

  uint32_t high_[2][Q::kLevelWords], low_[2][Q::kLevelWords];
  uint32_t mins_[2];  // One per 16 weights.
  float d_[2], dmin_[2];
};

template <typename Block>
class SmallTile {
 public:
  using Q = Quarter<Block>;
  using Octet = SmallOctet;

  ASSAY_DEVICE SmallTile(const Q (&rows)[2], const Codebooks<Block> (&/*books*/)[2]) : w_(rows) {}

  ASSAY_DEVICE void AddTerms(const Octet& octet, float (&sums)[4]) const {
    float terms[4] = {};
#pragma unroll
    for (int sub = 0; sub < kSubs; ++sub) {
      const int block = sub * 8 / kSubs;
      const uint2 x = Half(octet.bytes[block / 2][Lane()], block % 2);
      // The biased sum is a float, so one fma converts and scales it: see Rounder.
      const int bias = ToBits(kIntegerBias);
      int dots[4] = {bias, bias, bias, bias};
      if constexpr (kSubs == 8) {
        const auto pair = [&](int r) {
          return uint2{w_.levels[r][2 * sub], w_.levels[r][2 * sub + 1]};
        };
        Mma<Bytes::kSigned>(dots, pair(0), pair(1), x);
      } else {
        static_assert(!Q::kHasMin, "an octet has sums of whole blocks only");
        Mma<Bytes::kSigned>(dots, w_.levels[0][sub], w_.levels[1][sub], sub % 2 == 0 ? x.x : x.y);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float step = octet.steps[block / 2][QuadLane()][block % 2][i % 2];
        const float scaled = fmaf(FromBits(dots[i]), step, step * -kIntegerBias);
        terms[i] = fmaf(w_.d[i / 2][sub], scaled, terms[i]);
        if constexpr (Q::kHasMin) {
          const int sum = octet.sums[block / 2][QuadLane()][block % 2][i % 2];
          terms[i] = AddSmallBlockMin(terms[i], w_.min[i / 2][sub], sum, step);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = AddTerm(sums[i], terms[i], 1);
  }

 private:
  static constexpr int kSubs = SmallOperand<Block>::kSubs;

  SmallOperand<Block> w_;
};

// Types 105 and 106, whose levels are two limbs.
template <typename Block>
class MixTile {
 public:
  using Q = Quarter<Block>;
  using Octet = SmallOctet;

  ASSAY_DEVICE MixTile(const Q (&rows)[2], const Codebooks<Block> (&books)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const auto book = [&](int word) { return books[r].Select(rows[r], word / 4); };
      SpreadInQuad([&](int word) { return book(word).High(rows[r].Picks(word)); }, high_[r]);
      SpreadInQuad([&](int word) { return book(word).Low(rows[r].Picks(word)); }, low_[r]);
#pragma unroll
      for (int sub = 0; sub < 16; ++sub)
        d_[r][sub] = __shfl_sync(kAllLanes, book(sub % 4 * 4).d, sub / 4, 4);
    }
  }

  ASSAY_DEVICE void AddTerms(const Octet& octet, float (&sums)[4]) const {
    float terms[4] = {};
#pragma unroll
    for (int sub = 0; sub < 16; ++sub) {
      const uint2 block = Half(octet.bytes[sub / 4][Lane()], sub / 2 % 2);
      const uint32_t x = sub % 2 == 0 ? block.x : block.y;
      int high[4] = {}, low[4] = {};
      Mma<Bytes::kSigned>(high, high_[0][sub], high_[1][sub], x);
      Mma<Bytes::kUnsigned>(low, low_[0][sub], low_[1][sub], x);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float step = octet.steps[sub / 4][QuadLane()][sub / 2 % 2][i % 2];
        terms[i] = AddSmallBlock(terms[i], d_[i / 2][sub], high[i] * 256 + low[i], step);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = AddTerm(sums[i], terms[i], 1);
  }

 private:
  uint32_t high_[2][16], low_[2][16];
  float d_[2][16];
};

template <typename Block>
using SpanTile = std::conditional_t<
    Quarter<Block>::kMixed, MixTile<Block>,
    std::conditional_t<Quarter<Block>::kSuper, SuperTile<Block>, SmallTile<Block>>>;

}  // namespace assay::cuda
