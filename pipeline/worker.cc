#include "pipeline/worker.h"

#include "base/status.h"
#include "kernels/decode.h"

namespace assay {

absl::StatusOr<Worker::Product> Worker::Produce(const PlannedTensor& planned,
                                                const Slabs::Rows& rows) {
  if (!encoder_) {
    ASSAY_ASSIGN_OR_RETURN(encoder_,
                           Encoder::Create(options_.device, buffers_.input, buffers_.output));
    stored_.resize(buffers_.stored);
  }
  const TensorInfo& from = source_.tensors()[planned.source];
  const Route route = RouteOf(from.type, planned.type);
  const std::span<std::byte> read =
      (route == Route::kEncode ? encoder_->input() : std::span(stored_))
          .first(rows.count * from.row_bytes());
  ASSAY_RETURN_IF_ERROR(source_.ReadRows(planned.source, rows.first, read));
  if (route != Route::kEncode && !ScalesAreFinite(from.type, read)) {
    return InvalidInput("a %s block has a scale that is not finite", TypeName(from.type));
  }
  if (route == Route::kCopy) return Product{read, read};

  Slab slab = {from.type, from.columns(), rows.count, rows.first};
  if (!planned.importances.empty()) {
    slab.importances =
        std::span(planned.importances).subspan(rows.matrix * slab.columns, slab.columns);
  }
  if (route == Route::kTranscode) {
    slab.type = TensorType::kF32;
    Decode(from.type, read.data(),
           std::span(reinterpret_cast<float*>(encoder_->input().data()), slab.rows * slab.columns));
  }
  ASSAY_ASSIGN_OR_RETURN(const auto output, encoder_->Encode(slab, planned.type, options_.effort));
  return Product{read, output};
}

}  // namespace assay
