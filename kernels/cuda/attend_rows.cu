// The second half of attention over cached rows: see row_weights.cuh. A warp multiplies 32 channels
// of a tile. With many tokens it does so for many heads and every tile; with few, for eight heads
// and one tile, and the block merges its warps' tiles.

#include <algorithm>

#include "kernels/cuda/mma.cuh"
#include "kernels/cuda/row_weights.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarpChannels = 32;

// Word i of the result has byte i of each word.
ASSAY_DEVICE void TransposeBytes(uint32_t (&words)[4]) {
  const uint32_t a = __byte_perm(words[0], words[1], 0x5140),
                 b = __byte_perm(words[0], words[1], 0x7362);
  const uint32_t c = __byte_perm(words[2], words[3], 0x5140),
                 d = __byte_perm(words[2], words[3], 0x7362);
  words[0] = __byte_perm(a, c, 0x5410), words[1] = __byte_perm(a, c, 0x7632);
  words[2] = __byte_perm(b, d, 0x5410), words[3] = __byte_perm(b, d, 0x7632);
}

// Where a tile's rows are, four to a lane. Rows past the last repeat it, and have no weight.
class RowPlaces {
 public:
  ASSAY_DEVICE RowPlaces(const VisibleRows& visible, int tile) : base_(visible.CacheOf(tile).data) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const CachedRow row = visible.At(tile, min(4 * Lane() + k, visible.CountIn(tile) - 1));
      offsets_[k] = row.limbs - reinterpret_cast<const LimbWords*>(base_);
    }
  }

  // Called by a whole warp. Four channels of row 4 * word + k.
  ASSAY_DEVICE uint2 Load(int word, int k, int channel) const {
    return (reinterpret_cast<const uint2*>(base_) +
            channel / 4)[__shfl_sync(kAllLanes, offsets_[k], word)];
  }

 private:
  const std::byte* base_;
  uint32_t offsets_[4];
};

// A warp's channels of a tile, four to a quad, turned so that a word has four rows.
class Values {
 public:
  ASSAY_DEVICE Values(const RowPlaces& places, int first_channel) {
    uint2 loaded[kWords][4];
#pragma unroll
    for (int i = 0; i < 4 * kWords; ++i) {
      const int w = i / 4;
      loaded[w][i % 4] =
          places.Load(w / 4 * 16 + 4 * QuadLane() + w % 4, i % 4, first_channel + 4 * Quad());
    }
#pragma unroll
    for (int i = 0; i < 2 * kWords; ++i) {
      const int w = i / 2, limb = i % 2;
      uint32_t words[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) words[k] = limb == 0 ? loaded[w][k].x : loaded[w][k].y;
      TransposeBytes(words);
#pragma unroll
      for (int c = 0; c < 4; ++c) words_[limb][c][w] = words[c];
    }
  }

  // sums[i] has the quad's channels for head 2 * QuadLane() + i.
  ASSAY_DEVICE void Multiply(const RowWeights& weights, float (&sums)[2][4]) const {
    constexpr Bytes kValues = Bytes::kSigned, kWeights = Bytes::kUnsigned;
    int high[2][4] = {}, cross[2][4] = {};
#pragma unroll
    for (int c = 0; c < kTileKeys / 64; ++c) {
      const uint4 weight_high = weights.limbs[0][c][Lane()],
                  weight_low = weights.limbs[1][c][Lane()];
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        const auto rows = [&](int limb, int r) {
          return FourWords(&words_[limb][2 * m + r][4 * c]);
        };
        Mma<kValues, kWeights>(high[m], rows(0, 0), rows(0, 1), weight_high);
        Mma<kValues, kWeights>(cross[m], rows(0, 0), rows(0, 1), weight_low);
        Mma<kValues, kWeights>(cross[m], rows(1, 0), rows(1, 1), weight_high);
      }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i)
      sums[i % 2][i / 2] = static_cast<float>(JoinLimbs(high[i / 4][i % 4], cross[i / 4][i % 4]));
  }

 private:
  static constexpr int kWords = kTileKeys / 16;

  uint32_t words_[2][4][kWords];  // [limb][channel][four rows]
};

// Finishes a pair of channels, for any head.
class OutputPair {
 public:
  ASSAY_DEVICE OutputPair(const AttendRowsOp& op, int position, int channel) {
    const Rotation* rotation = RotationOf(op.rope, position, op.recent.size, channel);
    turns_ = rotation != nullptr;
    if (turns_) rotation_ = *rotation;
  }

  // `unit` is AttentionOutput() of 1.
  ASSAY_DEVICE float2 operator()(float first, float second, float unit) const {
    float2 pair = {fmaf(first, unit, 0.0F), fmaf(second, unit, 0.0F)};
    if (turns_) TurnPair(rotation_, true, pair.x, pair.y);
    return pair;
  }

 private:
  bool turns_;
  Rotation rotation_ = {};
};

ASSAY_DEVICE SoftmaxScale SinkOf(const AttendRowsOp& op, int head) {
  return SinkScale(op.sinks[min(head, op.heads - 1)]);
}

ASSAY_DEVICE SoftmaxScale ScaleOf(float4 stored) { return {stored.x, stored.y, stored.z}; }

constexpr int kManyWarps = 4;
constexpr int kManyOctets = 8;

// The grid is [token, from the last, and 128 channels][64 heads].
__global__ void __launch_bounds__(kManyWarps* kWarpLanes, 2)
    ManyKernel(const __grid_constant__ RowArguments arguments) {
  const AttendRowsOp& op = arguments.op;
  const int size = op.recent.size, shares = DivideUp(size, kManyWarps * kWarpChannels);
  const int token = arguments.first_token + arguments.tokens - 1 - blockIdx.x / shares,
            position = *op.position + token;
  const int channel = (blockIdx.x % shares * kManyWarps + Warp()) * kWarpChannels;
  const int first_octet = blockIdx.y * kManyOctets,
            last_octet = min(kManyOctets, arguments.octets() - first_octet) - 1;
  AwaitEarlierKernels();
  if (channel >= size) return;

  // A lane keeps the scales of the two heads that its own sums have in octet Quad().
  SoftmaxScale scales[2] = {SinkOf(op, 8 * first_octet + 2 * Lane()),
                            SinkOf(op, 8 * first_octet + 2 * Lane() + 1)};
  const auto of_octet = [](auto value, int octet) {
    return FromLane(value, 4 * octet + QuadLane());
  };
  const VisibleRows visible(op, token, position);
  float totals[kManyOctets][2][4] = {};
  RowPlaces places(visible, 0);
#pragma unroll 1
  for (int tile = 0; tile < visible.tiles(); ++tile) {
    const RowWeights* weights = arguments.WeightsOf(token, tile) + first_octet;
    for (int at = 128 * threadIdx.x; at < (last_octet + 1) * sizeof(RowWeights);
         at += 128 * blockDim.x) {
      PrefetchToL1(reinterpret_cast<const std::byte*>(weights) + at);
    }
    const float4* stored = &weights[min(Quad(), last_octet)].scales[2 * QuadLane()];
    const float4 next[2] = {stored[0], stored[1]};
    const RowPlaces own = places;
    places = {visible, min(tile + 1, visible.tiles() - 1)};
    const Values values(own, channel);
    const Merger merges[2] = {{scales[0], ScaleOf(next[0])}, {scales[1], ScaleOf(next[1])}};
#pragma unroll
    for (int o = 0; o < kManyOctets; ++o) {
      float sums[2][4];
      values.Multiply(weights[min(o, last_octet)], sums);
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const Merger merge = of_octet(merges[h], o);
#pragma unroll
        for (int c = 0; c < 4; ++c) totals[o][h][c] = merge(totals[o][h][c], sums[h][c]);
      }
    }
  }

  const int own = channel + 4 * Quad(), first_head = 8 * first_octet + 2 * QuadLane();
  const OutputPair pairs[2] = {{op, position, own}, {op, position, own + 2}};
  const float units[2] = {AttentionOutput(1, scales[0]), AttentionOutput(1, scales[1])};
  float* out = op.out + (int64_t{token} * op.heads + first_head) * size + own;
#pragma unroll
  for (int i = 0; i < 2 * kManyOctets; ++i) {
    const int o = i / 2, h = i % 2;
    const float unit = of_octet(units[h], o);
    const float2 first = pairs[0](totals[o][h][0], totals[o][h][1], unit);
    const float2 second = pairs[1](totals[o][h][2], totals[o][h][3], unit);
    if (first_head + 8 * o + h >= op.heads || own >= size) continue;
    float* to = out + (8 * o + h) * size;
    if (size % 4 == 0) {
      *reinterpret_cast<float4*>(to) = {first.x, first.y, second.x, second.y};
    } else {
      reinterpret_cast<float2*>(to)[0] = first;
      if (own + 2 < size) reinterpret_cast<float2*>(to)[1] = second;
    }
  }
}

constexpr int kFewWarps = 8;

constexpr int kFewOctets = 2;

// The grid is [32 channels][16 heads][token]. A thread merges a pair of channels.
__global__ void ASSAY_REGISTERS(kFewWarps* kWarpLanes, kRegistersBesideChain)
    FewKernel(const __grid_constant__ RowArguments arguments) {
  __shared__ float4 sums[kFewWarps][8 * kFewOctets][kWarpChannels / 4],
      scales[kFewWarps][8 * kFewOctets];
  FetchArguments<kFewWarps>(arguments);
  const AttendRowsOp& op = arguments.op;
  const int token = arguments.first_token + blockIdx.z, position = *op.position + token;
  const int warp = Warp(), member = threadIdx.x / 16, pair = threadIdx.x % 16;
  const int head = 8 * kFewOctets * blockIdx.y + member,
            channel = blockIdx.x * kWarpChannels + 2 * pair;
  const VisibleRows visible(op, token, position);
  const OutputPair finish(op, position, channel);
  SoftmaxScale total = SinkOf(op, head);
  float2 totals = {};
  LetNextKernelStart();
#pragma unroll 1
  for (int first = 0; first < visible.tiles(); first += kFewWarps) {
    if (first + warp < visible.tiles()) {
      // The kernel before has waited for the rows, and only reads them.
      const Values values(RowPlaces(visible, first + warp), blockIdx.x * kWarpChannels);
      AwaitEarlierKernels();
      const auto weights = [&](int o) -> const RowWeights& {
        return arguments.WeightsOf(
            token, first + warp)[min(kFewOctets * blockIdx.y + o, arguments.octets() - 1)];
      };
      const float4 scale = weights(Lane() / 8 % kFewOctets).scales[Lane() % 8];
      float own[kFewOctets][2][4];
#pragma unroll
      for (int o = 0; o < kFewOctets; ++o) values.Multiply(weights(o), own[o]);
      if (Lane() < 8 * kFewOctets) scales[warp][Lane()] = scale;
#pragma unroll
      for (int i = 0; i < 2 * kFewOctets; ++i) {
        const float* four = own[i / 2][i % 2];
        sums[warp][i / 2 * 8 + 2 * QuadLane() + i % 2][Quad()] = {four[0], four[1], four[2],
                                                                  four[3]};
      }
    }
    __syncthreads();
    for (int i = 0; i < min(kFewWarps, visible.tiles() - first); ++i) {
      const Merger merge(total, ScaleOf(scales[i][member]));
      const float2 next = reinterpret_cast<const float2*>(sums[i][member])[pair];
      totals = {merge(totals.x, next.x), merge(totals.y, next.y)};
    }
    __syncthreads();
  }
  if (head >= op.heads || channel >= op.recent.size) return;
  *reinterpret_cast<float2*>(op.out + (int64_t{token} * op.heads + head) * op.recent.size +
                             channel) = finish(totals.x, totals.y, AttentionOutput(1, total));
}

}  // namespace

void LaunchAttendRows(Queue& queue, const AttendRowsOp& op) {
  constexpr size_t kMostWeightBytes = 256 << 20;
  const int compressed =
      op.chosen != nullptr ? std::min(op.top_k, op.compressed.capacity) : op.compressed.capacity;
  RowArguments arguments = {
      .op = op,
      .max_tiles = DivideUp(std::min(op.window, op.recent.capacity), kTileKeys) +
                   DivideUp(compressed, kTileKeys)};
  const size_t token_bytes = sizeof(RowWeights) * arguments.max_tiles * arguments.octets();
  const int slab = std::clamp<size_t>(kMostWeightBytes / token_bytes, 1, op.tokens);
  arguments.weights = reinterpret_cast<RowWeights*>(queue.Scratch(slab * token_bytes));
  const int size = op.recent.size;
  for (; arguments.first_token < op.tokens; arguments.first_token += slab) {
    const int tokens = arguments.tokens = std::min(slab, op.tokens - arguments.first_token);
    LaunchWeighRows(queue, arguments);
    if (tokens <= kMaxFewRowTokens) {
      queue.Launch(
          FewKernel,
          dim3(DivideUp(size, kWarpChannels), DivideUp(arguments.octets(), kFewOctets), tokens),
          kFewWarps * kWarpLanes, 0, arguments);
    } else {
      const dim3 grid(tokens * DivideUp(size, kManyWarps * kWarpChannels),
                      DivideUp(arguments.octets(), kManyOctets));
      queue.Launch(ManyKernel, grid, kManyWarps * kWarpLanes, 0, arguments, Queue::kLargeCache);
    }
  }
}

}  // namespace assay::cuda
