// From the sums of a Product to its output.
#pragma once

#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {

// Only these can be the second of a pair.
template <int kCount>
ASSAY_DEVICE void ClampAll(const Projection& projection, float bias, float (&sums)[kCount]) {
  const float limit = projection.activation == Activation::kClamp ? projection.limit : kInfinity;
#pragma unroll
  for (float& sum : sums) sum = Activate(Activation::kClamp, sum, bias, limit);
}

// The choice is made once, so that the values' chains of instructions can overlap.
template <int kCount>
ASSAY_DEVICE void ActivateAll(const Projection& projection, float bias, float (&sums)[kCount]) {
  const auto apply = [&](Activation activation, float limit) {
#pragma unroll
    for (float& sum : sums) sum = Activate(activation, sum, bias, limit);
  };
  switch (projection.activation) {
    case Activation::kNone:
      return apply(Activation::kNone, 0);
    case Activation::kClamp:
      return ClampAll(projection, bias, sums);
    case Activation::kGelu:
      return apply(Activation::kGelu, 0);
    case Activation::kSoftcap:
      return apply(Activation::kSoftcap, projection.limit);
    default:
      return apply(Activation::kClampedSilu,
                   projection.activation == Activation::kSilu ? kInfinity : projection.limit);
  }
}

// What one row of a product needs besides its sums. `to` lists rows of the output, of which
// negative ones are left out.
class OutputRow {
 public:
  template <int kCount>
  struct Values {
    float at[kCount];
  };

  ASSAY_DEVICE OutputRow(const Product& product, int row)
      : product_(product),
        out_(product.first.out + row),
        first_bias_(Bias(product.first, row)),
        second_bias_(Bias(product.second, row)) {}

  template <int kCount>
  ASSAY_DEVICE Values<kCount> Old(const int (&to)[kCount]) const {
    Values<kCount> old = {};
    if (product_.first.combine == Combine::kReplace) return old;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (to[i] >= 0) old.at[i] = At(to[i]);
    }
    return old;
  }

  template <int kCount>
  ASSAY_DEVICE void Store(const int (&to)[kCount], const Values<kCount>& old,
                          float (&first)[kCount], float (&second)[kCount]) const {
    Finish(old, first, second);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (to[i] >= 0) At(to[i]) = first[i];
    }
  }

  // Leaves the results in `first`.
  template <int kCount>
  ASSAY_DEVICE void Finish(const Values<kCount>& old, float (&first)[kCount],
                           float (&second)[kCount]) const {
    ActivateAll(product_.first, first_bias_, first);
    if (product_.first.combine != Combine::kReplace) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        first[i] = Combined(product_.first.combine, old.at[i], first[i]);
    }
    if (product_.paired) {
      ClampAll(product_.second, second_bias_, second);
#pragma unroll
      for (int i = 0; i < kCount; ++i) first[i] *= second[i];
    }
  }

 private:
  static ASSAY_DEVICE float Bias(const Projection& projection, int row) {
    return projection.bias != nullptr ? projection.bias[row] : 0;
  }

  ASSAY_DEVICE float& At(int token) const {
    return out_[int64_t{token} * product_.first.out_stride];
  }

  const Product& product_;
  float* out_;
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
      float own[kInFlight], second[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        to[i] = first + i < tokens ? grouping.RowOf(first_slot + first + i) : -1;
        own[i] = sums[first + i][row], second[i] = sums[first + i][row | kPanelRows];
      }
      output.Store(to, output.Old(to), own, second);
    }
  }
};

}  // namespace assay::cuda
