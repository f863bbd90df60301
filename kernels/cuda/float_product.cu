// MultiplyOp. A block takes a square of outputs, and each thread four squares of 4 x 4 in it.

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {
namespace {

constexpr int kSide = 128;
constexpr int kTurnTerms = 8;
constexpr int kThreads = 256;
constexpr int kShare = kSide * kTurnTerms / kThreads;

using Turn = float[kTurnTerms][kSide + 4];  // Padded against bank conflicts.

// A thread's part of an operand for one turn. Neighbouring threads read neighbouring floats.
template <bool kIsLeft, bool kTermsAdjacent>
class Fetcher {
 public:
  ASSAY_DEVICE explicit Fetcher(const MultiplyOp& op) {
    const int first = (kIsLeft ? blockIdx.y : blockIdx.x) * kSide;
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const int index = min(first + Place(i), (kIsLeft ? op.rows : op.columns) - 1);
      offsets_[i] = kIsLeft ? index * op.left_row_stride : index;
    }
  }

  // Past the last term, the product is -0, which changes no sum.
  ASSAY_DEVICE void Fetch(const MultiplyOp& op, int first_term) {
    const MultiplyOp::Operand& operand = kIsLeft ? op.left : op.right;
    const int k = first_term + Term();
    const bool exists = k < op.depth;
    const float* row = operand.values + (exists ? op.Term(k) : 0) * operand.term_stride;
    gain_ = kIsLeft && exists && op.gains != nullptr ? op.gains[k] : 1;
#pragma unroll
    for (int i = 0; i < kShare; ++i) values_[i] = exists ? row[offsets_[i]] : kIsLeft ? -0.0F : 0;
  }

  ASSAY_DEVICE void Store(Turn& turn) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i)
      turn[Term()][Place(i)] = kIsLeft ? values_[i] * gain_ : values_[i];
  }

 private:
  static ASSAY_DEVICE int Term() {
    return kTermsAdjacent ? threadIdx.x % kTurnTerms : threadIdx.x / kWarpLanes;
  }
  static ASSAY_DEVICE int Place(int i) {
    return (kTermsAdjacent ? threadIdx.x / kTurnTerms : threadIdx.x % kWarpLanes) + i * kWarpLanes;
  }

  int64_t offsets_[kShare];
  float values_[kShare];
  float gain_;
};

// Of the thread's eight rows or columns.
ASSAY_DEVICE int Spread(int own, int i) { return 4 * own + i % 4 + i / 4 * (kSide / 2); }

ASSAY_DEVICE void TakeEight(const float* line, int own, float (&values)[8]) {
#pragma unroll
  for (int i = 0; i < 8; i += 4) {
    const float4 four = *reinterpret_cast<const float4*>(line + Spread(own, i));
    values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
  }
}

template <bool kTermsAdjacent>
__global__ void __launch_bounds__(kThreads, 2)
    FloatProductKernel(const __grid_constant__ MultiplyOp op) {
  __shared__ alignas(16) Turn lefts[2], rights[2];
  AwaitEarlierKernels();
  if (op.upper && blockIdx.x < blockIdx.y) return;
  // A warp's threads are 4 x 8, so that they share what they read.
  const int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  const int down = warp / 2 * 4 + lane / 8, across = warp % 2 * 8 + lane % 8;
  Fetcher<true, kTermsAdjacent> left(op);
  Fetcher<false, false> right(op);
  left.Fetch(op, 0), right.Fetch(op, 0);
  float sums[8][8] = {};
  for (int first = 0, side = 0; first < op.depth; first += kTurnTerms, side ^= 1) {
    left.Store(lefts[side]), right.Store(rights[side]);
    __syncthreads();
    left.Fetch(op, first + kTurnTerms), right.Fetch(op, first + kTurnTerms);
#pragma unroll
    for (int k = 0; k < kTurnTerms; ++k) {
      float a[8], b[8];
      TakeEight(lefts[side][k], down, a), TakeEight(rights[side][k], across, b);
#pragma unroll
      for (int i = 0; i < 64; ++i)
        sums[i / 8][i % 8] = fmaf(a[i / 8], b[i % 8], sums[i / 8][i % 8]);
    }
  }
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    const int m = blockIdx.y * kSide + Spread(down, i / 8);
    const int n = blockIdx.x * kSide + Spread(across, i % 8);
    if (m < op.rows && n < op.columns) op.Finish(m, n, sums[i / 8][i % 8]);
  }
}

}  // namespace

void LaunchFloatProduct(Queue& queue, const MultiplyOp& op) {
  if (op.rows == 0 || op.columns == 0) return;
  queue.Launch(op.left_row_stride == 1 ? FloatProductKernel<false> : FloatProductKernel<true>,
               dim3(DivideUp(op.columns, kSide), DivideUp(op.rows, kSide)), kThreads, 0, op);
}

}  // namespace assay::cuda
