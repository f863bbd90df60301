// The first half of attention over cached rows: see row_weights.cuh. A warp scores 16 rows of a
// tile against all of the block's heads, and then weighs an eighth of those heads.

#include <algorithm>

#include "kernels/cuda/row_weights.cuh"
#include "kernels/cuda/softmax.cuh"
#include "kernels/cuda/warp_row.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = kTileKeys / 16;

template <int kOctets>
struct Shared {
  static constexpr int kHeads = 8 * kOctets;

  alignas(16) std::byte queries[kHeads][QueryStride(kMaxHeadSize)];
  alignas(16) int dots[kHeads][kTileKeys + 4];  // Padded against bank conflicts.
  alignas(16) float steps[kTileKeys];
  float query_scales[kHeads];
};

// Heads past the last repeat it.
template <int kOctets>
ASSAY_DEVICE void RoundQueries(const AttendRowsOp& op, int token, int position, int first_head,
                               Shared<kOctets>& shared) {
  using Row = WarpRow<kMaxHeadSize / kSpan>;
  const int size = op.recent.size, first = Warp() * kOctets;
  const auto load = [&](int head) {
    return Row(
        op.queries + (int64_t{token} * op.heads + min(first_head + head, op.heads - 1)) * size,
        size);
  };
  Row next = load(first);
#pragma unroll 1
  for (int head = first; head < first + kOctets; ++head) {
    Row row = next;
    if (head + 1 < first + kOctets) next = load(head + 1);
    row.Normalize({.epsilon = op.epsilon}, op.fault);
    row.Turn(op.rope, position);
    const float step =
        row.Round(op.fault, kMaxHeadSize, reinterpret_cast<LimbWords*>(shared.queries[head]));
    if (Lane() == 0) shared.query_scales[head] = QueryScale(step, op.scale);
  }
}

// A lane's two rows of a tile, kInFlight runs at a time. Rows past the last repeat it.
template <int kInFlight>
class Keys {
 public:
  ASSAY_DEVICE Keys(const VisibleRows& visible, int tile, int size)
      : last_(PaddedRowSize(size) / 32 - 1) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const CachedRow row = visible.At(tile, min(key(r), visible.CountIn(tile) - 1));
      rows_[r] = reinterpret_cast<const uint4*>(row.limbs) + QuadLane();
      steps_[r] = *row.step;
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) Load(k, k);
  }

  template <int kOctets>
  ASSAY_DEVICE void Score(Shared<kOctets>& shared) {
    int high[kOctets][4] = {}, cross[kOctets][4] = {};
#pragma unroll 1
    for (int first = 0; first <= last_; first += kInFlight) {
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
#pragma unroll
        for (int o = 0; o < kOctets; ++o) {
          const auto* query = reinterpret_cast<const uint4*>(shared.queries[8 * o + Quad()]);
          MultiplyRuns(high[o], cross[o], runs_[k][0], runs_[k][1],
                       query[4 * (first + k) + QuadLane()]);
        }
        if (first + kInFlight <= last_) Load(k, first + kInFlight + k);
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kOctets; ++i) {
      shared.dots[i / 4 * 8 + 2 * QuadLane() + i % 2][key(i % 4 / 2)] =
          JoinLimbs(high[i / 4][i % 4], cross[i / 4][i % 4]);
    }
  }

  ASSAY_DEVICE void ShareSteps(float* steps) const {
    if (QuadLane() == 0) steps[key(0)] = steps_[0], steps[key(1)] = steps_[1];
  }

 private:
  static ASSAY_DEVICE int key(int r) { return threadIdx.x / kWarpLanes * 16 + 8 * r + Quad(); }

  // Queries are zero past their end.
  ASSAY_DEVICE void Load(int k, int depth) {
    runs_[k][0] = rows_[0][4 * min(depth, last_)];
    runs_[k][1] = rows_[1][4 * min(depth, last_)];
  }

  int last_;
  const uint4* rows_[2];
  float steps_[2];
  uint4 runs_[kInFlight][2];
};

// A warp takes an octet, or a part of one, side by side.
template <int kOctets>
ASSAY_DEVICE void WeighHeads(const Shared<kOctets>& shared, int count, int live_octets,
                             RowWeights* out) {
  constexpr int kLanes = kWarpLanes / kOctets;
  const int head = Warp() * kOctets + Lane() / kLanes;
  const auto word_of = [](int run) { return run * kLanes + Lane() % kLanes; };
  int dots[1][4 * kOctets];
#pragma unroll
  for (int run = 0; run < kOctets; ++run) {
    const int4 four = reinterpret_cast<const int4*>(shared.dots[head])[word_of(run)];
    memcpy(&dots[0][4 * run], &four, sizeof(four));
  }
  const TileQuery query[1] = {{shared.query_scales[head], {0, count - 1}}};
  const auto steps = [&](int run) {
    return reinterpret_cast<const float4*>(shared.steps)[word_of(run)];
  };
  TileWeights<kOctets> weights[1];
  Weigh(
      dots, query, count < kTileKeys, [&](int run) { return 4 * word_of(run); }, steps, steps,
      weights);
  if (head / 8 >= live_octets) return;
  RowWeights& own = out[head / 8];
#pragma unroll
  for (int i = 0; i < 2 * kOctets; ++i) {
    const int word = word_of(i / 2);
    reinterpret_cast<uint32_t*>(own.limbs[i % 2][word / 16])[head % 8 * 16 + word % 16] =
        i % 2 == 0 ? weights[0].high[i / 2] : weights[0].low[i / 2];
  }
  const SoftmaxScale& scale = weights[0].scale;
  if (Lane() % kLanes == 0) own.scales[head % 8] = {scale.exponent, scale.mass, scale.step};
}

// The grid is [token, from the last][set of heads][share of the tiles].
template <int kOctets>
__global__ void __launch_bounds__(kWarps* kWarpLanes, 2)
    WeighKernel(const __grid_constant__ RowArguments arguments) {
  // The first runs load while the queries are rounded.
  using TileKeys = Keys<kOctets == 1 ? 8 : 4>;
  FetchArguments<kWarps>(arguments);
  auto& shared = *reinterpret_cast<Shared<kOctets>*>(DynamicShared());
  const AttendRowsOp& op = arguments.op;
  const int token = arguments.first_token + gridDim.x - 1 - blockIdx.x,
            position = *op.position + token;
  const int first_octet = blockIdx.y * kOctets;
  const VisibleRows visible(op, token, position);
  if (blockIdx.z >= visible.tiles()) return;
  AwaitEarlierKernels();
  LetNextKernelStart();
  TileKeys keys(visible, blockIdx.z, op.recent.size);
  RoundQueries(op, token, position, 8 * first_octet, shared);
#pragma unroll 1
  for (int tile = blockIdx.z; tile < visible.tiles(); tile += gridDim.z) {
    const int count = visible.CountIn(tile);
    __syncthreads();
    keys.ShareSteps(shared.steps);
    if (16 * Warp() < count) keys.Score(shared);
    if (tile + gridDim.z < visible.tiles())
      keys = {visible, static_cast<int>(tile + gridDim.z), op.recent.size};
    __syncthreads();
    WeighHeads(shared, count, arguments.octets() - first_octet,
               arguments.WeightsOf(token, tile) + first_octet);
  }
}

template <int kOctets>
void Launch(Queue& queue, const RowArguments& arguments, int shares) {
  queue.Launch(WeighKernel<kOctets>,
               dim3(arguments.tokens, DivideUp(arguments.octets(), kOctets), shares),
               kWarps * kWarpLanes, sizeof(Shared<kOctets>), arguments,
               kOctets == 4 ? Queue::kLargeCache : Queue::kUsual);
}

}  // namespace

void LaunchWeighRows(Queue& queue, const RowArguments& arguments) {
  if (arguments.tokens <= kMaxFewRowTokens) {
    const int sets = arguments.tokens * arguments.octets();
    return Launch<1>(queue, arguments,
                     std::clamp(queue.multiprocessors() / sets, 1, arguments.max_tiles));
  }
  const bool wide = arguments.octets() > 4 && sizeof(Shared<8>) <= queue.shared_limit();
  const int shares =
      std::clamp(2 * queue.multiprocessors() / arguments.tokens, 1, arguments.max_tiles);
  wide ? Launch<8>(queue, arguments, shares) : Launch<4>(queue, arguments, shares);
}

}  // namespace assay::cuda
