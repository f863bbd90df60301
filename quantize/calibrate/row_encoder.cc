#include "quantize/calibrate/row_encoder.h"

#include <algorithm>
#include <cstring>

#include "kernels/decode.h"
#include "kernels/encode/limits.h"
#include "kernels/feedback/row_tile.h"

namespace assay::calibrate {
namespace {

// As integers, magnitudes keep their order, and NaN is the largest.
bool HoldsAll(TensorType type, std::span<const float> weights) {
  int32_t peak = 0;
  for (const float weight : weights)
    peak = std::max(peak, static_cast<int32_t>(ToBits(weight) & 0x7fffffff));
  bool held = false;
  EncodedBlocks::Visit(
      type, [&](auto tag) { held = Holds<typename decltype(tag)::Block>(FromBits(peak)); });
  return held;
}

}  // namespace

std::vector<RowRun> RunsOf(int64_t first, int64_t count, int64_t most) {
  const int64_t all = DivideUp(count, kTileRows);
  std::vector<RowRun> runs(std::min(all, most));
  for (int64_t i = 0; i < std::ssize(runs); ++i) {
    const int64_t skipped = (2 * i + 1) * all / (2 * std::ssize(runs)) * kTileRows;
    runs[i] = {first + skipped, static_cast<int>(std::min<int64_t>(kTileRows, count - skipped))};
  }
  return runs;
}

RowEncoder::RowEncoder(const Workplace& place, size_t tensor, TensorType type,
                       const MixCodebooks& codebooks)
    : place_(place), tensor_(tensor), type_(type), codebooks_(codebooks) {}

absl::StatusOr<std::span<const float>> RowEncoder::Read(RowRun run) {
  const TensorInfo& info = place_.source.tensors()[tensor_];
  stored_.resize(run.count * info.row_bytes());
  rows_.resize(run.count * info.columns());
  ASSAY_RETURN_IF_ERROR(place_.source.ReadRows(tensor_, run.first, stored_));
  Decode(info, run.first * info.columns(), stored_.data(), rows_);
  if (HoldsAll(type_, rows_)) return rows_;
  // The encoder says which weight it is.
  return Encode(rows_, static_cast<int>(info.columns()), {}, run.first).status();
}

absl::StatusOr<std::span<const std::byte>> RowEncoder::Encode(std::span<float> weights, int columns,
                                                              std::span<const float> importances,
                                                              int64_t first_row) {
  if (encoder_ == nullptr) {
    const int64_t most = place_.source.tensors()[tensor_].columns();
    const int64_t bytes = RowBytes(TensorType::kF32, kTileRows * most);
    // So few rows are not worth a trip to a GPU.
    const Device host = place_.device.kind == Device::Kind::kScalar ? place_.device : Device();
    ASSAY_ASSIGN_OR_RETURN(encoder_, Encoder::Create(host, bytes + ImportanceBytes(most), bytes));
  }
  std::memcpy(encoder_->input().data(), weights.data(), weights.size_bytes());
  const Slab slab = {TensorType::kF32, columns,     std::ssize(weights) / columns,
                     first_row,        importances, codebooks_};
  ASSAY_ASSIGN_OR_RETURN(const auto bytes, encoder_->Encode(slab, type_, place_.effort));
  IsMix(type_) ? Decode(type_, codebooks_, bytes.data(), weights)
               : Decode(type_, bytes.data(), weights);
  return bytes;
}

}  // namespace assay::calibrate
