// Products of float weights with many tokens. They use plain fma, because float tensor cores round
// differently on each generation of GPU.

#include <algorithm>
#include <utility>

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
  ForEachSpan<false>(input, input.Row(blockIdx.x), DynamicShared(), [&](int span, const Run& run) {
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
  Product products[kMaxLaunchProducts];
  const float* padded;
  Grouping grouping;
  // With too few tiles to fill the GPU, a block takes one span of a tile. The terms wait here, as
  // [tile][span][a thread's terms][thread], and whichever block ends last adds them.
  float* terms;
  uint32_t* counters;
};

// Lanes that share a row are 1 apart, and those that share a token 2, which halves the cost of
// their loads from shared memory.
ASSAY_DEVICE int FirstRow() { return (threadIdx.x >> 1 & 1) | (threadIdx.x >> 2 & 14); }
ASSAY_DEVICE int FirstToken() {
  return (threadIdx.x & 1) | (threadIdx.x >> 1 & 2) | threadIdx.x >> 6 << 2;
}

template <typename Block>
ASSAY_DEVICE void Stage(const Product& product, const float* padded, int first_row,
                        const Group& piece, int quarter, Operands& operands) {
  constexpr int kRows = 2 * kPanelRows;
  const int64_t stride = SpansOf(product.first.matrix.columns) * kSpan;
#pragma unroll
  for (int first = 0; first < kPieceTokens * kQuarter / 4; first += kThreads) {
    const int index = first + threadIdx.x;
    const int token = index / (kQuarter / 4), column = index % (kQuarter / 4);
    const float* row = padded + (piece.first_slot + min(token, piece.count - 1)) * stride;
    StartCopy(reinterpret_cast<uint4*>(&operands.inputs[token][column]),
              reinterpret_cast<const uint4*>(row + quarter * kQuarter) + column);
  }
  CommitCopies();
  if (const int row = threadIdx.x; row < kRows) {
    const std::byte* strip = PanelStrip<Block>(product, piece.member, first_row, row / kPanelRows,
                                               row % kPanelRows / kStripRows);
    Quarter<Block> w;
    w.Load(strip + quarter / 4 * Quarter<Block>::kUnitBytes, row % kStripRows * 4 + quarter % 4);
#pragma unroll
    for (int i = 0; i < kQuarter; i += 4) {
      operands.weights[row][i / 4] = {w.Value(i), w.Value(i + 1), w.Value(i + 2), w.Value(i + 3)};
    }
  }
  AwaitCopies<0>();
}

using ThreadSums = float[kThreadRows][kThreadTokens];

// For the first kTokens of the thread's tokens.
template <int kTokens>
ASSAY_DEVICE void AddChains(const Operands& operands, ThreadSums& terms) {
  ThreadSums chains = {};
#pragma unroll 4
  for (int k = 0; k < kQuarter / 4; ++k) {
#pragma unroll
    for (int r = 0; r < kThreadRows; ++r) {
      const float4 w = operands.weights[r * kSpacing + FirstRow()][k];
#pragma unroll
      for (int t = 0; t < kTokens; ++t) {
        const float4 x = operands.inputs[t * kSpacing + FirstToken()][k];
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

// Called by a whole block, with the terms of its span. True if it got the sums of all.
ASSAY_DEVICE bool AddSpans(const FloatArguments& arguments, int tokens, ThreadSums& sums) {
  constexpr int kCount = kThreadRows * kThreadTokens;
  const auto is_live = [&](int i) { return i % kThreadTokens * kSpacing < tokens; };
  const auto term = [&](int span, int i) {
    return arguments.terms + ((blockIdx.x * gridDim.y + span) * kCount + i) * kThreads +
           threadIdx.x;
  };
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (is_live(i))
      *term(blockIdx.y, i) = std::exchange(sums[i / kThreadTokens][i % kThreadTokens], 0.0F);
  }
  if (!EndsLast(&arguments.counters[blockIdx.x], gridDim.y)) return false;
#pragma unroll 2
  for (int span = 0; span < gridDim.y; ++span) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      float& sum = sums[i / kThreadTokens][i % kThreadTokens];
      sum = AddTerm(sum, is_live(i) ? __ldcg(term(span, i)) : 0, 1);
    }
  }
  return true;
}

template <typename Block>
__global__ void __launch_bounds__(kThreads, 2)
    FloatMatMulKernel(const __grid_constant__ FloatArguments arguments) {
  AwaitEarlierKernels();
  int tile = blockIdx.x / 2, index = 0;
  for (; tile >= RowBlocksOf(arguments.products[index]) * arguments.grouping.groups; ++index) {
    tile -= RowBlocksOf(arguments.products[index]) * arguments.grouping.groups;
  }
  const Product& product = arguments.products[index];
  int row_block = 0;
  Group piece = arguments.grouping.Take(tile, RowBlocksOf(product), row_block);
  piece.first_slot += blockIdx.x % 2 * kPieceTokens;
  piece.count -= blockIdx.x % 2 * kPieceTokens;
  if (piece.count <= 0) return;
  const int first_row = row_block * OutputRowsPerBlock(product);
  const int quarters = DivideUp(product.first.matrix.columns, kQuarter);

  auto& operands = *reinterpret_cast<Operands*>(DynamicShared());
  ThreadSums sums = {};
#pragma unroll 1
  for (int first = 4 * blockIdx.y; first < quarters; first += 4 * gridDim.y) {
    ThreadSums terms = {};
#pragma unroll 1
    for (int quarter = first; quarter < min(first + 4, quarters); ++quarter) {
      Stage<Block>(product, arguments.padded, first_row, piece, quarter, operands);
      __syncthreads();
      if (piece.count <= kSpacing) {
        AddChains<1>(operands, terms);
      } else if (piece.count <= 2 * kSpacing) {
        AddChains<2>(operands, terms);
      } else {
        AddChains<kThreadTokens>(operands, terms);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kThreadRows * kThreadTokens; ++i) {
      float& sum = sums[i / kThreadTokens][i % kThreadTokens];
      sum = AddTerm(sum, terms[i / kThreadTokens][i % kThreadTokens], 1);
    }
  }

  if (gridDim.y > 1 && !AddSpans(arguments, piece.count, sums)) return;

  auto& staged = *reinterpret_cast<SumTile*>(DynamicShared());
#pragma unroll
  for (int i = 0; i < kThreadRows * kThreadTokens; ++i) {
    const int r = i / kThreadTokens, t = i % kThreadTokens;
    staged.sums[t * kSpacing + FirstToken()][r * kSpacing + FirstRow()] = sums[r][t];
  }
  __syncthreads();
  staged.Store(product, first_row, arguments.grouping, piece, 0);
}

}  // namespace

void LaunchFloatMatMul(Queue& queue, const ProjectionInput& input,
                       std::span<const Product> products) {
  const Grouping grouping = LaunchGrouping(queue, input, products.front().first.matrix.members);
  FloatArguments arguments = {.grouping = grouping, .counters = queue.counters()};
  std::ranges::copy(products, arguments.products);
  int blocks = 0;
  for (const Product& product : products) blocks += RowBlocksOf(product) * grouping.groups * 2;
  const int spans = SpansOf(input.columns);
  constexpr size_t kMostTerms = 32 << 20;
  const size_t terms = size_t{1} * blocks * spans * kPieceTokens * 2 * kPanelRows;
  // Half of the blocks have nothing to do if all tokens fit one piece.
  const int busy = grouping.rows <= kPieceTokens ? blocks / 2 : blocks;
  const bool splits = busy < queue.multiprocessors() && terms <= kMostTerms;
  const size_t inputs = size_t{1} * grouping.slots * spans * kSpan;
  auto* padded =
      reinterpret_cast<float*>(queue.Scratch((inputs + (splits ? terms : 0)) * sizeof(float)));
  arguments.padded = padded, arguments.terms = padded + inputs;
  queue.Launch(PadKernel, grouping.rows, kThreads, SpanSumBytes(input.columns),
               {input, grouping, padded});
  WeightBlocks::Visit(products.front().first.matrix.type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    if constexpr (Quarter<Block>::kFloat) {
      queue.Launch(FloatMatMulKernel<Block>, dim3(blocks, splits ? spans : 1), kThreads,
                   sizeof(Operands), arguments);
    }
  });
}

}  // namespace assay::cuda
