// One span of a quantized matrix product on tensor cores: 16 rows, which a warp unpacks into its
// registers once, against octets of eight tokens in shared memory.
#pragma once

#include "kernels/cuda/mix_levels.cuh"
#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

constexpr int kOctetTokens = 8;

// Activations for super-blocks. Lane 4 * token + quarter reads that quarter.
struct SuperOctet {
  uint4 bytes[4][kWarpLanes];
  int8_t sums[kWarpLanes][2][4];  // Of each 16 bytes, as 128 * first + second.
  float steps[kOctetTokens];

  // Called by a whole warp.
  ASSAY_DEVICE void Store(int token, const Run& run, const Fault& fault) {
    const int lane = Lane(), reader = 4 * token + lane / 8, chunk = lane % 8 / 2;
    const RoundedRun rounded = RoundRun<kSpan>(run, fault);
    reinterpret_cast<uint2*>(&bytes[chunk][reader])[lane % 2] = rounded.bytes;
    const int sum = ReduceSum<2>(rounded.sum);
    sums[reader][lane % 2][chunk] = lane % 2 == 0 ? sum >> 7 : sum & 127;
    if (lane == 0) steps[token] = rounded.step;
  }
};

// Activations for small blocks. Each product is one block of 32 or half of one, so a lane reads a
// word of every 16 bytes.
struct SmallOctet {
  uint4 bytes[4][kWarpLanes];  // [block / 2][lane], block % 2 in its halves
  alignas(
      16) float steps[4][kOctetTokens / 2][2][2];  // [block / 2][token / 2][block % 2][token % 2]
  alignas(16) int sums[4][kOctetTokens / 2][2][2];

  // Called by a whole warp.
  ASSAY_DEVICE void Store(int token, const Run& run, const Fault& fault) {
    const int block = Quad();
    const RoundedRun rounded = RoundRun<32>(run, fault);
    uint4* readers = &bytes[block / 2][4 * token + QuadLane() % 2 * 2];
    reinterpret_cast<uint32_t*>(&readers[0])[Lane() % 8 / 2] = rounded.bytes.x;
    reinterpret_cast<uint32_t*>(&readers[1])[Lane() % 8 / 2] = rounded.bytes.y;
    const int sum = ReduceSum<4>(rounded.sum);
    if (QuadLane() != 0) return;
    steps[block / 2][token / 2][block % 2][token % 2] = rounded.step;
    sums[block / 2][token / 2][block % 2][token % 2] = sum;
  }
};

constexpr uint32_t kEachByte = 0x01010101;

// Scale times level is up to 13 bits wide, so it goes to the tensor cores as one or two limbs, and
// they sum a whole super-block with no work between sub-blocks.
template <typename Block>
class SuperTile {
 public:
  using Q = Quarter<Block>;
  using Octet = SuperOctet;

  ASSAY_DEVICE SuperTile(const Q (&rows)[2], const Codebooks<Block> (&/*books*/)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const uint32_t header = rows[r].Header();
      d_[r] = kOneLimb && !Q::kHasMin ? -Q::D(header, 0) : Q::D(header, 0);
      dmin_[r] = HalfOf(header, 1);
      mins_[r] = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) mins_[r] |= rows[r].Min(i * Q::kSubs / 4) << 8 * i;
#pragma unroll
      for (int word = 0; word < Q::kLevelWords; ++word) {
        Split(rows[r].Levels(word), rows[r].Scale(word * Q::kSubs / Q::kLevelWords), high_[r][word],
              low_[r][word]);
      }
    }
  }

  ASSAY_DEVICE void AddTerms(const Octet& octet, float (&sums)[4]) const {
    int high[4] = {}, low[4] = {}, min_high[4] = {}, min_low[4] = {};
#pragma unroll
    for (int word = 0; word < Q::kLevelWords; word += 4) {
      const uint4 x = octet.bytes[word / 4][Lane()];
      Mma<kHighBytes>(high, FourWords(&high_[0][word]), FourWords(&high_[1][word]), x);
      if constexpr (!kOneLimb) {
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
      const float term = SuperBlockTerm<Q::kHasMin>(d_[i / 2], high[i] * kRadix + low[i],
                                                    dmin_[i / 2], min_high[i] * 128 + min_low[i]);
      sums[i] = AddTerm(sums[i], term, i % 2 == 0 ? steps.x : steps.y);
    }
  }

 private:
  static constexpr bool kOneLimb = Q::kLevelBits + Q::kScaleBits <= (Q::kHasMin ? 8 : 9);
  static constexpr int kRadix = kOneLimb ? 1 : Q::kHasMin ? 8 : 256;
  static constexpr Bytes kHighBytes = Q::kHasMin ? Bytes::kUnsigned : Bytes::kSigned;

  // One multiplication serves several levels wherever no result can carry into its neighbour.
  static ASSAY_DEVICE void Split(uint32_t levels, int scale, uint32_t& high, uint32_t& low) {
    if constexpr (Q::kHasMin) {
      static_assert(kOneLimb || (Q::kLevelBits <= 5 && Q::kScaleBits <= 6));
      high = levels * (scale / uint32_t{kRadix});
      low = levels * (scale % uint32_t{kRadix});
    } else if constexpr (kOneLimb) {
      // Products reach +128 but not -128, so they are negated, and so is d.
      high = (levels * -scale + (128 + Q::kZero * scale) * kEachByte) ^ 128 * kEachByte;
      low = 0;
    } else {
      const uint32_t offset = (0x8000 - Q::kZero * scale) * 0x00010001U;
      const uint32_t first = __byte_perm(levels, 0, 0x4140) * scale + offset;
      const uint32_t second = __byte_perm(levels, 0, 0x4342) * scale + offset;
      high = HighBytes(first, second) ^ 128 * kEachByte;
      low = LowBytes(first, second);
    }
  }

  uint32_t high_[2][Q::kLevelWords], low_[2][Q::kLevelWords];
  uint32_t mins_[2];  // One per 16 weights.
  float d_[2], dmin_[2];
};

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

template <typename Block>
class SmallTile {
 public:
  using Q = Quarter<Block>;
  using Octet = SmallOctet;

  ASSAY_DEVICE SmallTile(const Q (&rows)[2], const Codebooks<Block> (&/*books*/)[2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      SpreadInQuad([&](int word) { return Signed(rows[r].Levels(word)); }, levels_[r]);
#pragma unroll
      for (int sub = 0; sub < kSubs; ++sub) {
        const int owner = sub / Q::kSubs, own = sub % Q::kSubs;
        d_[r][sub] = Q::D(__shfl_sync(kAllLanes, rows[r].PairOfD(own), owner, 4), own);
        if constexpr (Q::kHasMin) {
          min_[r][sub] = HalfOf(__shfl_sync(kAllLanes, rows[r].PairOfMins(own), owner, 4), own);
        }
      }
    }
  }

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
          return uint2{levels_[r][2 * sub], levels_[r][2 * sub + 1]};
        };
        Mma<Bytes::kSigned>(dots, pair(0), pair(1), x);
      } else {
        static_assert(!Q::kHasMin, "an octet has sums of whole blocks only");
        Mma<Bytes::kSigned>(dots, levels_[0][sub], levels_[1][sub], sub % 2 == 0 ? x.x : x.y);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float step = octet.steps[block / 2][QuadLane()][block % 2][i % 2];
        const float scaled = fmaf(FromBits(dots[i]), step, step * -kIntegerBias);
        terms[i] = fmaf(d_[i / 2][sub], scaled, terms[i]);
        if constexpr (Q::kHasMin) {
          const int sum = octet.sums[block / 2][QuadLane()][block % 2][i % 2];
          terms[i] = AddSmallBlockMin(terms[i], min_[i / 2][sub], sum, step);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = AddTerm(sums[i], terms[i], 1);
  }

 private:
  static constexpr int kSubs = 4 * Q::kSubs;

  static ASSAY_DEVICE uint32_t Signed(uint32_t levels) {
    return Q::kZero == 0 ? levels : (levels + (128 - Q::kZero) * kEachByte) ^ 128 * kEachByte;
  }

  uint32_t levels_[2][Q::kLevelWords];
  float d_[2][kSubs], min_[2][kSubs];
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
