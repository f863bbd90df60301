// One tile of cached rows against some octets of one token's heads. The rows are the 16-row operand
// of the tensor cores, gathered straight from global memory: 16 rows to a warp for the scores, and
// then 64 channels to a warp for the values.
#pragma once

#include "kernels/cuda/softmax.cuh"
#include "kernels/cuda/warp_row.cuh"

namespace assay::cuda {

constexpr int kRowWarps = kTileKeys / 16;
constexpr int kRowThreads = kRowWarps * kWarpLanes;
static_assert(kRowWarps * 64 == kMaxHeadSize);

template <int kOctets>
struct RowShared {
  static constexpr int kHeads = 8 * kOctets;

  alignas(16) std::byte queries[kHeads][QueryStride(kMaxHeadSize)];
  alignas(16) int dots[kHeads][kTileKeys + 4];  // Padded against bank conflicts.
  alignas(16) int offsets[kTileKeys];           // Of each row from the first, in LimbWords.
  alignas(16) float steps[kTileKeys];
  float query_scales[kHeads];

  // A head's weights replace its dots, at a place that is free of bank conflicts.
  ASSAY_DEVICE uint32_t* Weights(int head, int limb) {
    return reinterpret_cast<uint32_t*>(dots[head]) + 12 * head % 32 + limb * kTileKeys / 4;
  }
};

// Word i of the result has byte i of each word.
ASSAY_DEVICE void TransposeBytes(uint32_t (&words)[4]) {
  const uint32_t a = __byte_perm(words[0], words[1], 0x5140),
                 b = __byte_perm(words[0], words[1], 0x7362);
  const uint32_t c = __byte_perm(words[2], words[3], 0x5140),
                 d = __byte_perm(words[2], words[3], 0x7362);
  words[0] = __byte_perm(a, c, 0x5410), words[1] = __byte_perm(a, c, 0x7632);
  words[2] = __byte_perm(b, d, 0x5410), words[3] = __byte_perm(b, d, 0x7632);
}

// All methods are called by a whole block.
template <int kOctets>
class RowTile {
 public:
  // Heads past the last repeat it.
  static ASSAY_DEVICE void RoundQueries(const AttendRowsOp& op, int token, int first_head,
                                        RowShared<kOctets>& shared) {
    constexpr int kInFlight = kOctets < 4 ? kOctets : 4;
    const int size = op.recent.size;
#pragma unroll 1
    for (int first = Warp() * kOctets; first < (Warp() + 1) * kOctets; first += kInFlight) {
      WarpRow<kMaxHeadSize / kSpan> rows[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int64_t index = int64_t{token} * op.heads + min(first_head + first + i, op.heads - 1);
        rows[i] = {op.queries + index * size, size};
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        rows[i].Normalize({.epsilon = op.epsilon}, op.fault);
        rows[i].Turn(op.rope, *op.position + token);
        const float step = rows[i].Round(op.fault, kMaxHeadSize,
                                         reinterpret_cast<LimbWords*>(shared.queries[first + i]));
        if (Lane() == 0) shared.query_scales[first + i] = QueryScale(step, op.scale);
      }
    }
  }

  // Rows past the last repeat it, and are masked.
  ASSAY_DEVICE RowTile(const VisibleRows& visible, int tile, int size, RowShared<kOctets>& shared)
      : shared_(shared),
        count_(visible.CountIn(tile)),
        padded_(PaddedRowSize(size)),
        first_(visible.At(tile, 0).limbs) {
    const CachedRow row = visible.At(tile, min(static_cast<int>(threadIdx.x), count_ - 1));
    const float step = *row.step;
    __syncthreads();
    if (threadIdx.x < kTileKeys) {
      shared.offsets[threadIdx.x] = row.limbs - first_;
      shared.steps[threadIdx.x] = step;
    }
    __syncthreads();
  }

  // Calls weighed(head, scale) on one thread for each head.
  template <typename Weighed>
  ASSAY_DEVICE void Weigh(Weighed weighed) const {
    if (16 * Warp() < count_) MultiplyKeys();
    __syncthreads();
    WeighHeads(weighed);
    __syncthreads();
  }

  // A lane's four channels of a round.
  static ASSAY_DEVICE int FirstChannel(int round) { return 64 * Warp() + 32 * round + 4 * Quad(); }

  // Calls take(round, octet, sums): sums[i] is for head 8 * octet + 2 * QuadLane() + i.
  template <typename Take>
  ASSAY_DEVICE void MultiplyValues(Take take) const {
    if (64 * Warp() >= padded_) return;
#pragma unroll
    for (int round = 0; round < 2; ++round) {
      uint32_t values[2][4][kTileKeys / 16];  // [limb][channel][four rows]
      LoadValues(round, values);
#pragma unroll
      for (int o = 0; o < kOctets; ++o) {
        int high[2][4] = {}, cross[2][4] = {};
#pragma unroll
        for (int c = 0; c < kTileKeys / 64; ++c) {
          const auto weights = [&](int limb) {
            return reinterpret_cast<const uint4*>(
                shared_.Weights(8 * o + Quad(), limb))[4 * c + QuadLane()];
          };
          const uint4 weight_high = weights(0), weight_low = weights(1);
#pragma unroll
          for (int m = 0; m < 2; ++m) {
            constexpr Bytes kValues = Bytes::kSigned, kWeights = Bytes::kUnsigned;
            const auto rows = [&](int limb, int r) {
              return FourWords(&values[limb][2 * m + r][4 * c]);
            };
            Mma<kValues, kWeights>(high[m], rows(0, 0), rows(0, 1), weight_high);
            Mma<kValues, kWeights>(cross[m], rows(0, 0), rows(0, 1), weight_low);
            Mma<kValues, kWeights>(cross[m], rows(1, 0), rows(1, 1), weight_high);
          }
        }
        float sums[2][4];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          sums[i % 2][i / 2] =
              static_cast<float>(JoinLimbs(high[i / 4][i % 4], cross[i / 4][i % 4]));
        }
        take(round, o, sums);
      }
    }
  }

 private:
  ASSAY_DEVICE void MultiplyKeys() const {
    // Few heads leave the registers for a whole row.
    constexpr int kInFlight = kOctets == 1 ? 16 : 4;
    const int key = 16 * Warp() + Quad();
    const auto row = [&](int k) {
      return reinterpret_cast<const uint4*>(first_ + shared_.offsets[k]) + QuadLane();
    };
    const uint4 *upper = row(key), *lower = row(key + 8);
    int high[kOctets][4] = {}, cross[kOctets][4] = {};
    const int depth = padded_ / 32;
#pragma unroll 1
    for (int first = 0; first < depth; first += kInFlight) {
      // Queries are zero past their end.
      uint4 runs[kInFlight][2];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        runs[k][0] = upper[4 * min(first + k, depth - 1)];
        runs[k][1] = lower[4 * min(first + k, depth - 1)];
      }
#pragma unroll
      for (int i = 0; i < kInFlight * kOctets; ++i) {
        const int k = i / kOctets, o = i % kOctets;
        const auto* query = reinterpret_cast<const uint4*>(shared_.queries[8 * o + Quad()]);
        MultiplyRuns(high[o], cross[o], runs[k][0], runs[k][1],
                     query[4 * (first + k) + QuadLane()]);
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kOctets; ++i) {
      shared_.dots[i / 4 * 8 + 2 * QuadLane() + i % 2][key + i % 4 / 2 * 8] =
          JoinLimbs(high[i / 4][i % 4], cross[i / 4][i % 4]);
    }
  }

  // A warp takes kOctets heads side by side.
  template <typename Weighed>
  ASSAY_DEVICE void WeighHeads(Weighed weighed) const {
    constexpr int kLanes = kWarpLanes / kOctets;
    const int head = Warp() * kOctets + Lane() / kLanes;
    const auto word_of = [](int run) { return run * kLanes + Lane() % kLanes; };
    int dots[1][4 * kOctets];
#pragma unroll
    for (int run = 0; run < kOctets; ++run) {
      memcpy(&dots[0][4 * run], &reinterpret_cast<const int4*>(shared_.dots[head])[word_of(run)],
             sizeof(int4));
    }
    const TileQuery query[1] = {{shared_.query_scales[head], {0, count_ - 1}}};
    const auto steps = [&](int run) {
      return reinterpret_cast<const float4*>(shared_.steps)[word_of(run)];
    };
    TileWeights<kOctets> weights[1];
    cuda::Weigh(
        dots, query, count_ < kTileKeys, [&](int run) { return 4 * word_of(run); }, steps, steps,
        weights);
    __syncwarp();
#pragma unroll
    for (int run = 0; run < kOctets; ++run) {
      shared_.Weights(head, 0)[word_of(run)] = weights[0].high[run];
      shared_.Weights(head, 1)[word_of(run)] = weights[0].low[run];
    }
    if (Lane() % kLanes == 0) weighed(head, weights[0].scale);
  }

  ASSAY_DEVICE void LoadValues(int round, uint32_t (&values)[2][4][kTileKeys / 16]) const {
    const auto* channels = reinterpret_cast<const uint2*>(first_) + FirstChannel(round) / 4;
    uint2 loaded[kTileKeys / 16][4];
#pragma unroll
    for (int w = 0; w < kTileKeys / 16; ++w) {
      const int4 at =
          reinterpret_cast<const int4*>(shared_.offsets)[w / 4 * 16 + 4 * QuadLane() + w % 4];
      loaded[w][0] = channels[at.x], loaded[w][1] = channels[at.y];
      loaded[w][2] = channels[at.z], loaded[w][3] = channels[at.w];
    }
#pragma unroll
    for (int i = 0; i < 2 * kTileKeys / 16; ++i) {
      const int w = i / 2, limb = i % 2;
      uint32_t words[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) words[k] = limb == 0 ? loaded[w][k].x : loaded[w][k].y;
      TransposeBytes(words);
#pragma unroll
      for (int c = 0; c < 4; ++c) values[limb][c][w] = words[c];
    }
  }

  RowShared<kOctets>& shared_;
  int count_, padded_;
  const LimbWords* first_;
};

}  // namespace assay::cuda
