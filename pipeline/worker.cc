#include "pipeline/worker.h"

#include <algorithm>

#include "base/status.h"
#include "kernels/decode.h"

namespace assay {
namespace {

std::span<const float> PlannedImportances(const PlannedTensor& planned, int64_t columns,
                                          int64_t matrix) {
  const std::span<const float> all = planned.importances;
  return std::ssize(all) > columns ? all.subspan(matrix * columns, columns) : all;
}

}  // namespace

absl::StatusOr<Worker::Product> Worker::Produce(const PlannedTensor& planned,
                                                const Slabs::Rows& rows) {
  if (!encoder_) {
    ASSAY_ASSIGN_OR_RETURN(encoder_,
                           Encoder::Create(options_.device, buffers_.input, buffers_.output));
    stored_.resize(buffers_.stored);
  }
  if (rows.studied && rows.StartsSegment()) ASSAY_RETURN_IF_ERROR(Study(planned, rows));

  const TensorInfo& from = source_.tensors()[planned.source];
  const std::span<std::byte> place = PlaceOf(planned, rows);
  if (!IsHeld(planned, rows)) ASSAY_RETURN_IF_ERROR(Read(planned, rows, place));
  if (RouteOf(from.type, planned.type) == Route::kCopy) return Product{place, place};

  Slab slab = Stage(planned, rows, place);
  if (rows.studied) {
    slab.importances = study_->importances();
    slab.codebooks = study_->codebooks();
  } else {
    slab.importances = PlannedImportances(planned, slab.columns, rows.matrix);
  }
  ASSAY_ASSIGN_OR_RETURN(const auto output, encoder_->Encode(slab, planned.type, options_.effort));
  return Product{place, output, slab.codebooks};
}

absl::Status Worker::Study(const PlannedTensor& planned, Slabs::Rows rows) {
  held_.resize(buffers_.held);
  const int64_t columns = source_.tensors()[planned.source].columns();
  study_.emplace(planned, PlannedImportances(planned, columns, rows.matrix), columns,
                 rows.segment_rows, options_);
  for (const int64_t end = rows.first + rows.segment_rows; rows.first < end;
       rows.first += rows.count) {
    rows.count = std::min(rows.count, end - rows.first);
    const std::span<std::byte> place = PlaceOf(planned, rows);
    ASSAY_RETURN_IF_ERROR(Read(planned, rows, place));
    const TensorType type = Stage(planned, rows, place).type;
    study_->Observe(type, encoder_->input().first(rows.count * RowBytes(type, columns)));
  }
  study_->Conclude();
  return absl::OkStatus();
}

bool Worker::IsHeld(const PlannedTensor& planned, const Slabs::Rows& rows) const {
  const int64_t end = rows.first % rows.segment_rows + rows.count;
  return rows.studied && end * source_.tensors()[planned.source].row_bytes() <= buffers_.held;
}

std::span<std::byte> Worker::PlaceOf(const PlannedTensor& planned, const Slabs::Rows& rows) {
  const TensorInfo& from = source_.tensors()[planned.source];
  std::span<std::byte> room = stored_;
  if (IsHeld(planned, rows)) {
    room = std::span(held_).subspan(rows.first % rows.segment_rows * from.row_bytes());
  } else if (RouteOf(from.type, planned.type) == Route::kEncode) {
    room = encoder_->input();
  }
  return room.first(rows.count * from.row_bytes());
}

absl::Status Worker::Read(const PlannedTensor& planned, const Slabs::Rows& rows,
                          std::span<std::byte> place) const {
  ASSAY_RETURN_IF_ERROR(source_.ReadRows(planned.source, rows.first, place));
  const TensorType type = source_.tensors()[planned.source].type;
  if (ScalesAreFinite(type, place)) return absl::OkStatus();
  return InvalidInput("a %s block has a scale that is not finite", TypeName(type));
}

Slab Worker::Stage(const PlannedTensor& planned, const Slabs::Rows& rows,
                   std::span<const std::byte> stored) {
  const TensorInfo& from = source_.tensors()[planned.source];
  std::byte* input = encoder_->input().data();
  Slab slab = {from.type, from.columns(), rows.count, rows.first};
  if (RouteOf(from.type, planned.type) == Route::kTranscode) {
    slab.type = TensorType::kF32;
    Decode(from, rows.first * slab.columns, stored.data(),
           std::span(reinterpret_cast<float*>(input), slab.rows * slab.columns));
  } else if (stored.data() != input) {
    std::ranges::copy(stored, input);
  }
  return slab;
}

}  // namespace assay
