#include "quantize/calibrate/moments.h"

#include <algorithm>

#include "kernels/math/narrow.h"

namespace assay::calibrate {
namespace {

// Copies the upper triangle to the lower, in squares that fit a cache.
void Mirror(ThreadPool& pool, int size, float* matrix) {
  constexpr int kSide = 32;
  pool.ParallelFor(DivideUp(size, kSide), [&](int64_t band, int /*worker*/) {
    const int64_t end = std::min<int64_t>((band + 1) * kSide, size);
    for (int64_t first = 0; first < end; first += kSide) {
      for (int64_t row = band * kSide; row < end; ++row) {
        for (int64_t column = first; column < std::min(first + kSide, row); ++column)
          matrix[row * size + column] = matrix[column * size + row];
      }
    }
  });
}

}  // namespace

absl::StatusOr<MomentSum> MomentSum::Create(const Workplace& place, int columns, Drift drift) {
  MomentSum sum(place);
  sum.sizes_ = {.columns = columns, .drift = drift};
  ASSAY_ASSIGN_OR_RETURN(sum.squares_, place.backend.Allocate(sizeof(float) * columns * columns));
  ASSAY_ASSIGN_OR_RETURN(sum.drifts_,
                         place.backend.Allocate(sizeof(float) * columns * drift.width));
  return sum;
}

void MomentSum::Add(const Samples& samples) {
  sizes_.samples += samples.count;
  MultiplyOp op = {.left = samples.inputs,
                   .right = samples.inputs,
                   .rows = sizes_.columns,
                   .columns = sizes_.columns,
                   .depth = samples.count,
                   .terms = samples.rows,
                   .gains = samples.gains,
                   .into = MultiplyOp::Into::kAdd,
                   .out = As<float>(squares_),
                   .out_stride = sizes_.columns,
                   .upper = true};
  place_->backend.Multiply(op);
  op.right = samples.drifts;
  op.out_stride = op.columns = sizes_.drift.width;
  op.gains = samples.drift_gains;
  op.out = As<float>(drifts_);
  op.upper = false;
  place_->backend.Multiply(op);
}

absl::StatusOr<Moments> MomentSum::Total() const {
  Moments total = sizes_;
  const size_t columns = total.columns;
  ASSAY_ASSIGN_OR_RETURN(total.squares, place_->Fetch(As<float>(squares_), columns * columns));
  ASSAY_ASSIGN_OR_RETURN(total.drifts,
                         place_->Fetch(As<float>(drifts_), columns * total.drift.width));
  Mirror(place_->pool, total.columns, total.squares.data());
  for (int column = 0; column < total.columns; ++column) {
    if (!(total.Square(column) < 1e30F))
      return InvalidInput("the inputs of column %d are far too large", column);
  }
  return total;
}

}  // namespace assay::calibrate
