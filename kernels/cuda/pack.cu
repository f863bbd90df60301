// Repacks weights from their file's layout, once, at load.

#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {
namespace {

constexpr int kWarps = 8;

struct PackArguments {
  const std::byte* rows;
  std::byte* packed;
  int row_count, columns, units;
};

// A warp makes a unit.
template <typename Block>
__global__ void PackKernel(PackArguments arguments) {
  AwaitEarlierKernels();
  const auto [rows, packed, row_count, columns, units] = arguments;
  const int unit = blockIdx.x * kWarps + Warp();
  if (unit >= units) return;
  const int strip = unit / SpansOf(columns), member_strips = DivideUp(row_count, kStripRows);
  const int row = strip % member_strips * kStripRows + Quad();
  const int64_t file_row = int64_t{strip / member_strips} * row_count + row;
  const int first = unit % SpansOf(columns) * kSpan + QuadLane() * kQuarter;
  const auto* blocks = reinterpret_cast<const Block*>(rows);
  constexpr int kBlockSize = Block::kForm.block_size;
  Quarter<Block> quarter;
  quarter.Pack(blocks + file_row * (columns / kBlockSize), first, row < row_count ? columns : 0);
  quarter.Store(packed + int64_t{unit} * Quarter<Block>::kUnitBytes, Lane());
}

int64_t UnitsOf(const Matrix& matrix) {
  return int64_t{matrix.members} * DivideUp(matrix.rows, kStripRows) * SpansOf(matrix.columns);
}

}  // namespace

size_t PackedBytes(const Matrix& matrix) {
  size_t unit_bytes = 0;
  ProductBlocks::Visit(matrix.type, [&](auto tag) {
    unit_bytes = Quarter<typename decltype(tag)::Block>::kUnitBytes;
  });
  return UnitsOf(matrix) * unit_bytes;
}

void LaunchPack(Queue& queue, const Matrix& matrix, const std::byte* rows, std::byte* packed) {
  const auto units = static_cast<int>(UnitsOf(matrix));
  ProductBlocks::Visit(matrix.type, [&](auto tag) {
    queue.Launch(PackKernel<typename decltype(tag)::Block>, DivideUp(units, kWarps),
                 kWarps * kWarpLanes, 0, {rows, packed, matrix.rows, matrix.columns, units});
  });
}

}  // namespace assay::cuda
