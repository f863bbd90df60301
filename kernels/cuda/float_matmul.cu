// Products of float weights with many tokens. They use plain fma, because float tensor cores round
// differently on each generation of GPU.

#include "kernels/cuda/outputs.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {
namespace {

constexpr int kThreads = 256;
// A thread takes every 16th row and token of its block.
constexpr int kSpacing = 16;
constexpr int kThreadRows = 2 * kPanelRows / kSpacing;
constexpr int kThreadTokens = kPieceTokens / kSpacing;

struct PadArguments {
  ProjectionInput input;
  Grouping grouping;
  float* padded;  // [slots][spans * 256]
};

__global__ void PadKernel(const __grid_constant__ PadArguments arguments) {
  LetNextKernelStart();
  AwaitEarlierKernels();
  const ProjectionInput& input = arguments.input;
  const int64_t slot = arguments.grouping.SlotOf(blockIdx.x);
  if (slot < 0) return;
  const int stride = SpansOf(input.columns) * kSpan;
  ForEachSpan<false>(input, blockIdx.x, DynamicShared(), [&](int span, const Run& run) {
    StoreRun(run, stride, span, arguments.padded + slot * stride);
  });
}

// One quarter of a span. Rows are padded against bank conflicts.
struct Operands {
  float4 weights[2 * kPanelRows][kQuarter / 4 + 1];
  float4 inputs[kPieceTokens][kQuarter / 4 + 1];
};
static_assert(sizeof(SumTile) <= sizeof(Operands));

struct FloatArguments {
  Product product;
  const float* padded;
  Grouping grouping;
};

// Half of the block brings a row of weights each, and the other half the inputs.
template <typename Block>
ASSAY_DEVICE void Stage(const FloatArguments& arguments, int first_row, const Group& piece,
                        int quarter, Operands& operands) {
  constexpr int kRows = 2 * kPanelRows;
  if (const int row = threadIdx.x; row < kRows) {
    const std::byte* strip = PanelStrip<Block>(arguments.product, piece.member, first_row,
                                               row / kPanelRows, row % kPanelRows / kStripRows);
    Quarter<Block> w;
    w.Load(strip + quarter / 4 * Quarter<Block>::kUnitBytes, row % kStripRows * 4 + quarter % 4);
#pragma unroll
    for (int i = 0; i < kQuarter; i += 4) {
      operands.weights[row][i / 4] = {w.Value(i), w.Value(i + 1), w.Value(i + 2), w.Value(i + 3)};
    }
    return;
  }
  const int64_t stride = SpansOf(arguments.product.first.matrix.columns) * kSpan;
#pragma unroll
  for (int first = 0; first < kPieceTokens * kQuarter / 4; first += kThreads - kRows) {
    const int index = first + threadIdx.x - kRows;
    const int token = index / (kQuarter / 4), column = index % (kQuarter / 4);
    const float* row = arguments.padded + (piece.first_slot + min(token, piece.count - 1)) * stride;
    operands.inputs[token][column] =
        reinterpret_cast<const float4*>(row + quarter * kQuarter)[column];
  }
}

using ThreadSums = float[kThreadRows][kThreadTokens];

ASSAY_DEVICE void AddChains(const Operands& operands, ThreadSums& terms) {
  ThreadSums chains = {};
#pragma unroll 4
  for (int k = 0; k < kQuarter / 4; ++k) {
#pragma unroll
    for (int r = 0; r < kThreadRows; ++r) {
      const float4 w = operands.weights[r * kSpacing + threadIdx.x % kSpacing][k];
#pragma unroll
      for (int t = 0; t < kThreadTokens; ++t) {
        const float4 x = operands.inputs[t * kSpacing + threadIdx.x / kSpacing][k];
        float& chain = chains[r][t];
        chain = fmaf(w.w, x.w, fmaf(w.z, x.z, fmaf(w.y, x.y, fmaf(w.x, x.x, chain))));
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kThreadRows * kThreadTokens; ++i) {
    terms[i / kThreadTokens][i % kThreadTokens] += chains[i / kThreadTokens][i % kThreadTokens];
  }
}

template <typename Block>
__global__ void __launch_bounds__(kThreads, 2)
    FloatMatMulKernel(const __grid_constant__ FloatArguments arguments) {
  AwaitEarlierKernels();
  const Product& product = arguments.product;
  int row_block = 0;
  Group piece = arguments.grouping.Take(blockIdx.x / 2, RowBlocksOf(product), row_block);
  piece.first_slot += blockIdx.x % 2 * kPieceTokens;
  piece.count -= blockIdx.x % 2 * kPieceTokens;
  if (piece.count <= 0) return;
  const int first_row = row_block * OutputRowsPerBlock(product);
  const int quarters = DivideUp(product.first.matrix.columns, kQuarter);

  auto& operands = *reinterpret_cast<Operands*>(DynamicShared());
  ThreadSums sums = {};
#pragma unroll 1
  for (int first = 0; first < quarters; first += 4) {
    ThreadSums terms = {};
#pragma unroll 1
    for (int quarter = first; quarter < min(first + 4, quarters); ++quarter) {
      Stage<Block>(arguments, first_row, piece, quarter, operands);
      __syncthreads();
      AddChains(operands, terms);
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kThreadRows * kThreadTokens; ++i) {
      float& sum = sums[i / kThreadTokens][i % kThreadTokens];
      sum = AddTerm(sum, terms[i / kThreadTokens][i % kThreadTokens], 1);
    }
  }

  auto& staged = *reinterpret_cast<SumTile*>(DynamicShared());
#pragma unroll
  for (int i = 0; i < kThreadRows * kThreadTokens; ++i) {
    const int r = i / kThreadTokens, t = i % kThreadTokens;
    staged.sums[t * kSpacing + threadIdx.x / kSpacing][r * kSpacing + threadIdx.x % kSpacing] =
        sums[r][t];
  }
  __syncthreads();
  staged.Store(product, first_row, arguments.grouping, piece, 0);
}

}  // namespace

void LaunchFloatMatMul(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products) {
  const Grouping grouping = LaunchGrouping(queue, input, products.front().first.matrix.members);
  const size_t row_bytes = SpansOf(input.columns) * kSpan * sizeof(float);
  auto* padded = reinterpret_cast<float*>(queue.Scratch(grouping.slots * row_bytes));
  queue.Launch(PadKernel, grouping.rows, kThreads, SpanSumBytes(input.columns),
               {input, grouping, padded});
  for (const Product& product : products) {
    const int blocks = RowBlocksOf(product) * grouping.groups * (kGroupTokens / kPieceTokens);
    WeightBlocks::Visit(product.first.matrix.type, [&](auto tag) {
      using Block = typename decltype(tag)::Block;
      if constexpr (Quarter<Block>::kFloat) {
        queue.Launch(FloatMatMulKernel<Block>, blocks, kThreads, sizeof(Operands),
                     {product, padded, grouping});
      }
    });
  }
}

}  // namespace assay::cuda
