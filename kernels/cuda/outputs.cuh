// From the sums of a Product to its output.
#pragma once

#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {

// What one row of a product needs besides its sums.
class OutputRow {
 public:
  ASSAY_DEVICE OutputRow(const Product& product, int row)
      : product_(product),
        row_(row),
        first_bias_(Bias(product.first, row)),
        second_bias_(Bias(product.second, row)) {}

  ASSAY_DEVICE float Old(int token) const {
    return product_.first.combine == Combine::kReplace ? 0 : At(token);
  }

  ASSAY_DEVICE void Store(int token, float old, float first_sum, float second_sum) const {
    const Projection& first = product_.first;
    float value = Combined(first.combine, old,
                           Activate(first.activation, first_sum, first_bias_, first.limit));
    if (product_.paired)
      value *=
          Activate(product_.second.activation, second_sum, second_bias_, product_.second.limit);
    At(token) = value;
  }

 private:
  static ASSAY_DEVICE float Bias(const Projection& projection, int row) {
    return projection.bias != nullptr ? projection.bias[row] : 0;
  }

  ASSAY_DEVICE float& At(int token) const {
    return product_.first.out[int64_t{token} * product_.first.out_stride + row_];
  }

  const Product& product_;
  int row_;
  float first_bias_, second_bias_;
};

// A block of the kernels for many tokens takes two panels of 64 rows: neighbours, or the same rows
// of a pair's two matrices.
constexpr int kPanelRows = 64;
constexpr int kPanelStrips = kPanelRows / kStripRows;

ASSAY_PORTABLE int OutputRowsPerBlock(const Product& product) {
  return product.paired ? kPanelRows : 2 * kPanelRows;
}

ASSAY_PORTABLE int RowBlocksOf(const Product& product) {
  return DivideUp(product.first.matrix.rows, OutputRowsPerBlock(product));
}

ASSAY_DEVICE const Matrix& PanelMatrix(const Product& product, int panel) {
  return product.paired && panel == 1 ? product.second.matrix : product.first.matrix;
}

// A strip past the end repeats the last one, and its sums are dropped.
template <typename Block>
ASSAY_DEVICE const std::byte* PanelStrip(const Product& product, int member, int first_row,
                                         int panel, int strip) {
  const Matrix& matrix = PanelMatrix(product, panel);
  strip += first_row / kStripRows + (product.paired ? 0 : panel * kPanelStrips);
  return StripOf<Block>(matrix,
                        FirstStripOf(matrix, member) + min(strip, (matrix.rows - 1) / kStripRows));
}

// Sums pass through shared memory, so that stores are coalesced and their code stands once.
struct SumTile {
  float sums[kPieceTokens][2 * kPanelRows + 4];  // Padded against bank conflicts.

  // Called by a whole block.
  ASSAY_DEVICE void Store(const Product& product, int first_row, const Grouping& grouping,
                          const Group& group, int piece) const {
    constexpr int kInFlight = 8;
    const int rows = OutputRowsPerBlock(product);
    const int row = threadIdx.x % rows;
    if (first_row + row >= product.first.matrix.rows) return;
    const OutputRow output(product, first_row + row);
    const int tokens = min(kPieceTokens, group.count - piece * kPieceTokens);
    const int first_slot = group.first_slot + piece * kPieceTokens;
#pragma unroll 1
    for (int first = threadIdx.x / rows * kInFlight; first < tokens;
         first += blockDim.x / rows * kInFlight) {
      int to[kInFlight];
      float old[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        to[i] = grouping.RowOf(first_slot + min(first + i, tokens - 1));
        old[i] = output.Old(to[i]);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i >= tokens) break;
        const float* both = sums[first + i];
        output.Store(to[i], old[i], both[row], both[row | kPanelRows]);
      }
    }
  }
};

}  // namespace assay::cuda
