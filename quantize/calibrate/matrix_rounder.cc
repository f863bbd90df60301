#include "quantize/calibrate/matrix_rounder.h"

#include <utility>

#include "gguf/mix_tensors.h"
#include "kernels/decode.h"
#include "kernels/encode/mix_fit.h"
#include "pipeline/plan.h"

namespace assay::calibrate {
namespace {

int64_t CountRows(std::span<const RowRun> runs) {
  int64_t rows = 0;
  for (const RowRun& run : runs) rows += run.count;
  return rows;
}

}  // namespace

std::vector<RowRun> SampleRuns(const Matrix& matrix, int member) {
  constexpr int kSampleRuns = 8;
  return RunsOf(int64_t{member} * matrix.rows, matrix.rows, kSampleRuns);
}

absl::StatusOr<double> WeightError(const Workplace& place, const Matrix& matrix,
                                   const EncodedTensor& tensor) {
  const TensorInfo info = {"", tensor.type, {matrix.columns, matrix.rows}, tensor.codebooks};
  const std::vector<RowRun> runs = SampleRuns(matrix, 0);
  RowEncoder reader(place, matrix.tensor, TensorType::kF32, {});
  double error = 0;
  for (const RowRun& run : runs) {
    ASSAY_ASSIGN_OR_RETURN(const auto weights, reader.Read(run));
    std::vector<float> rounded(weights.size());
    Decode(info, run.first * matrix.columns, &tensor.bytes[run.first * info.row_bytes()], rounded);
    for (size_t i = 0; i < weights.size(); ++i)
      error += (rounded[i] - weights[i]) * (rounded[i] - weights[i]);
  }
  return error * matrix.rows / static_cast<double>(CountRows(runs));
}

MatrixRounder::MatrixRounder(const Workplace& place, Moments moments, Compensation compensation)
    : place_(place), refits_(compensation == Compensation::kFull) {
  if (moments.samples == 0) return;
  importances_.resize(moments.columns);
  for (int column = 0; column < moments.columns; ++column)
    importances_[column] = moments.Square(column);
  if (compensation != Compensation::kDiagonal) moments_ = std::move(moments);
}

EncodedTensor MatrixRounder::Blank(const TensorInfo& source, TensorType type) {
  return {type, std::vector<std::byte>(source.rows() * RowBytes(type, source.columns())),
          std::vector<MixCodebooks>(IsMix(type) ? CountCodebooks(source) : 0)};
}

absl::StatusOr<MixCodebooks> MatrixRounder::FitCodebooks(int tensor, TensorType type,
                                                         std::span<const RowRun> runs) {
  MixFitter fitter(type, place_.effort, place_.source.tensors()[tensor].columns(), CountRows(runs));
  RowEncoder reader(place_, tensor, type, {});
  for (const RowRun& run : runs) {
    ASSAY_ASSIGN_OR_RETURN(const auto rows, reader.Read(run));
    fitter.Observe(TensorType::kF32, std::as_bytes(rows));
  }
  return fitter.Fit(importances_, place_.device);
}

absl::StatusOr<double> MatrixRounder::Run(const RoundingJob& job) {
  if (!moments_ || FindType(job.type)->block_size == 1)
    return RoundPlainly(place_, job, importances_);
  std::unique_ptr<Metric>& metric = metrics_[LayoutOf(job.type)];
  if (metric == nullptr) {
    ASSAY_ASSIGN_OR_RETURN(metric, Metric::Create(place_, *moments_, LayoutOf(job.type)));
  }
  return RoundWithFeedback(place_, job, *moments_, *metric, refits_);
}

absl::Status MatrixRounder::Round(const Matrix& matrix, int member, EncodedTensor& out) {
  const TensorInfo& info = place_.source.tensors()[matrix.tensor];
  const std::vector<RowRun> runs = RunsOf(int64_t{member} * matrix.rows, matrix.rows);
  RoundingJob job = {static_cast<size_t>(matrix.tensor), out.type, {}, runs, out.bytes.data()};
  if (IsMix(out.type)) {
    // A matrix that is used in groups of rows has one pair of codebooks for them all.
    const bool shared = out.codebooks.size() == 1;
    if (!shared || member == 0) {
      const auto fitted =
          FitCodebooks(matrix.tensor, out.type, shared ? RunsOf(0, info.rows()) : runs);
      ASSAY_RETURN_IF_ERROR(InTensor(info, fitted.status()));
      out.codebooks[member] = *fitted;
    }
    job.codebooks = out.codebooks[shared ? 0 : member];
  }
  return InTensor(info, Run(job).status());
}

absl::StatusOr<double> MatrixRounder::Error(const Matrix& matrix, int member, TensorType type) {
  const TensorInfo& info = place_.source.tensors()[matrix.tensor];
  if (type == info.type) return 0;
  const std::vector<RowRun> runs = SampleRuns(matrix, member);
  const auto codebooks = IsMix(type) ? FitCodebooks(matrix.tensor, type, runs) : MixCodebooks();
  ASSAY_RETURN_IF_ERROR(InTensor(info, codebooks.status()));
  const auto error = Run({static_cast<size_t>(matrix.tensor), type, *codebooks, runs});
  ASSAY_RETURN_IF_ERROR(InTensor(info, error.status()));
  return *error * matrix.rows / static_cast<double>(CountRows(runs));
}

}  // namespace assay::calibrate
