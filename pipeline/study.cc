#include "pipeline/study.h"

#include <algorithm>

#include "kernels/decode.h"

namespace assay {

MatrixStudy::MatrixStudy(const PlannedTensor& planned, std::span<const float> importances,
                         int64_t columns, int64_t rows, const PipelineOptions& options)
    : device_(options.device),
      row_(planned.importances_from_weights ? columns : 0),
      squares_(row_.size()),
      importances_(importances) {
  if (IsMix(planned.type)) fitter_.emplace(planned.type, options.effort, columns, rows);
}

void MatrixStudy::Observe(TensorType type, std::span<const std::byte> rows) {
  if (fitter_) fitter_->Observe(type, rows);
  if (row_.empty()) return;
  // Each column adds up in the order of the rows.
  for (size_t at = 0; at < rows.size(); at += RowBytes(type, std::ssize(row_))) {
    Decode(type, &rows[at], row_);
    for (size_t i = 0; i < row_.size(); ++i) squares_[i] += row_[i] * row_[i];
  }
}

void MatrixStudy::Conclude() {
  // A sum that is not finite comes of a weight that the encoder will report.
  if (!squares_.empty() && std::ranges::all_of(squares_, IsValidImportance))
    importances_ = squares_;
  if (fitter_) codebooks_ = fitter_->Fit(importances_, device_);
}

}  // namespace assay
