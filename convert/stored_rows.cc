#include "convert/stored_rows.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/float_mode.h"
#include "base/status.h"
#include "convert/low_precision.h"
#include "kernels/decode.h"
#include "kernels/portable.h"

namespace assay {
namespace {

constexpr int64_t kFp4Block = 32;
// Stored bytes that are converted at a time, so that they are still in the processor's cache.
constexpr int64_t kChunkBytes = 1 << 17;

bool IsByte(const StoredTensor& tensor) { return tensor.dtype == "I8" || tensor.dtype == "U8"; }
bool IsE8m0(const StoredTensor& scales) { return scales.dtype == "F8_E8M0" || IsByte(scales); }

absl::Status CheckShape(const StoredTensor& tensor, const std::vector<int64_t>& shape,
                        absl::string_view subject = "its shape is") {
  if (tensor.shape == shape) return tensor.CheckSize();
  return InvalidInput("%s [%s], but the config gives [%s]", subject,
                      absl::StrJoin(tensor.shape, ", "), absl::StrJoin(shape, ", "));
}

absl::Status CheckScaleShape(const StoredTensor& scales, const std::vector<int64_t>& shape) {
  return CheckShape(scales, shape, "the shape of its scales is");
}

}  // namespace

absl::StatusOr<StoredRows> StoredRows::Create(StoredTensor values,
                                              std::optional<StoredTensor> scales,
                                              const Expected& expected) {
  const std::vector<int64_t>& shape = expected.shape;
  StoredRows rows;
  rows.values_ = std::move(values);
  if (scales) rows.scales_ = *std::move(scales);
  rows.columns_ = shape.size() == 1 ? 1 : shape.back();
  rows.matrix_rows_ = shape.size() == 1 ? shape[0] : shape[shape.size() - 2];
  ASSAY_RETURN_IF_ERROR(rows.Identify(expected));
  rows.stored_row_bytes_ =
      rows.values_.element_bytes() * (shape.size() == 1 ? 1 : rows.values_.shape.back());
  return rows;
}

absl::Status StoredRows::Identify(const Expected& expected) {
  const std::string& dtype = values_.dtype;
  if (expected.index_limit > 0) {
    if (dtype != "I64" && dtype != "I32") {
      return InvalidInput("its type is \"%s\"; expected I64 or I32", dtype);
    }
    format_ = Format::kIndices;
    type_ = TensorType::kI32;
    index_limit_ = expected.index_limit;
  } else if (scales_.file != nullptr) {
    if (expected.shape.size() == 1) return InvalidInput("only a matrix may have scales");
    if (dtype == "F8_E4M3") return IdentifyFp8(expected);
    if (IsByte(values_)) return IdentifyFp4(expected.shape);
    return InvalidInput("it has scales, but its type is \"%s\"; expected F8_E4M3, or I8 for FP4",
                        dtype);
  } else if (dtype == "F8_E4M3") {
    return InvalidInput("it is FP8, but has no scales");
  } else {
    ASSAY_ASSIGN_OR_RETURN(type_, values_.FloatType());
  }
  return CheckShape(values_, expected.shape);
}

absl::Status StoredRows::IdentifyFp8(const Expected& expected) {
  format_ = Format::kFp8;
  ASSAY_RETURN_IF_ERROR(CheckShape(values_, expected.shape));
  if (!IsE8m0(scales_)) ASSAY_RETURN_IF_ERROR(WithContext(scales_.FloatType().status(), "scales"));
  block_ = expected.fp8_block;
  std::vector<int64_t> shape = expected.shape;
  shape.back() = DivideUp(columns_, block_.columns);
  shape[shape.size() - 2] = DivideUp(matrix_rows_, block_.rows);
  if (scales_.shape.size() < 2 && scales_.bytes == scales_.element_bytes()) {
    scales_.shape = {1, 1};  // One scale for a whole matrix is stored as a number.
  }
  ASSAY_RETURN_IF_ERROR(CheckScaleShape(scales_, shape));

  const ScopedDefaultFloatMode float_mode;
  const int64_t count = scales_.bytes / scales_.element_bytes();
  type_ = TensorType::kBF16;
  for (int64_t done = 0; done < count && type_ == TensorType::kBF16; done += kChunkBytes) {
    ASSAY_ASSIGN_OR_RETURN(const auto scales,
                           ReadScales(done, std::min(kChunkBytes, count - done)));
    if (!std::ranges::all_of(scales, ScalesFp8Exactly)) type_ = TensorType::kF32;
  }
  return absl::OkStatus();
}

absl::Status StoredRows::IdentifyFp4(std::vector<int64_t> shape) {
  format_ = Format::kFp4;
  type_ = TensorType::kMXFP4;
  if (columns_ % kFp4Block != 0) {
    return InvalidInput("rows of %d do not divide into FP4 blocks of %d", columns_, kFp4Block);
  }
  if (!IsE8m0(scales_)) {
    return InvalidInput("its scales are \"%s\"; FP4 needs F8_E8M0", scales_.dtype);
  }
  shape.back() = columns_ / 2;
  ASSAY_RETURN_IF_ERROR(CheckShape(values_, shape, "as FP4, its shape is"));
  shape.back() = columns_ / kFp4Block;
  return CheckScaleShape(scales_, shape);
}

absl::Status StoredRows::Read(int64_t first, TensorType type, std::span<std::byte> out) const {
  const int64_t rows = std::ssize(out) / RowBytes(type, columns_);
  if (type == type_) return ReadOwnType(first, rows, out);
  std::vector<std::byte> narrow(rows * RowBytes(type_, columns_));
  ASSAY_RETURN_IF_ERROR(ReadOwnType(first, rows, narrow));
  std::vector<float> wide(rows * columns_);
  Decode(type_, narrow.data(), wide);
  std::memcpy(out.data(), wide.data(), out.size());
  return absl::OkStatus();
}

absl::Status StoredRows::ReadOwnType(int64_t first, int64_t rows, std::span<std::byte> out) const {
  if (format_ == Format::kPlain) return values_.Read(first * stored_row_bytes_, out);
  const int64_t step = std::min(rows, DivideUp(kChunkBytes, stored_row_bytes_));
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(step * stored_row_bytes_);
  for (int64_t done = 0; done < rows; done += step) {
    const int64_t row = first + done;
    const int64_t count = std::min(step, rows - done);
    ASSAY_RETURN_IF_ERROR(
        values_.Read(row * stored_row_bytes_, std::span(stored.get(), count * stored_row_bytes_)));
    std::byte* to = &out[done * RowBytes(type_, columns_)];
    ASSAY_RETURN_IF_ERROR(format_ == Format::kFp8   ? ReadFp8(row, count, stored.get(), to)
                          : format_ == Format::kFp4 ? ReadFp4(row, count, stored.get(), to)
                                                    : ReadIndices(count, stored.get(), to));
  }
  return absl::OkStatus();
}

absl::Status StoredRows::ReadFp8(int64_t first, int64_t rows, const std::byte* codes,
                                 std::byte* out) const {
  const ScopedDefaultFloatMode float_mode;
  const int64_t across = DivideUp(columns_, block_.columns);
  const int64_t down = DivideUp(matrix_rows_, block_.rows);
  const auto first_scale = [&](int64_t row) {
    return (row / matrix_rows_ * down + row % matrix_rows_ / block_.rows) * across;
  };
  const int64_t start = first_scale(first);
  ASSAY_ASSIGN_OR_RETURN(const std::vector<float> scales,
                         ReadScales(start, first_scale(first + rows - 1) + across - start));
  const int64_t row_bytes = RowBytes(type_, columns_);
  for (int64_t i = 0; i < rows; ++i) {
    DecodeFp8({.codes = codes + i * columns_,
               .columns = columns_,
               .scales = &scales[first_scale(first + i) - start],
               .block_columns = block_.columns},
              type_, out + i * row_bytes);
  }
  return absl::OkStatus();
}

absl::Status StoredRows::ReadFp4(int64_t first, int64_t rows, const std::byte* codes,
                                 std::byte* out) const {
  const int64_t across = columns_ / kFp4Block;
  std::vector<std::byte> scales(rows * across);
  ASSAY_RETURN_IF_ERROR(scales_.Read(first * across, scales));
  // MXFP4 would read this byte as a number.
  if (std::memchr(scales.data(), 0xff, scales.size()) != nullptr) {
    return InvalidInput("an FP4 block has a scale that is not a number");
  }
  RepackFp4(codes, scales.data(), rows * across, out);
  return absl::OkStatus();
}

absl::Status StoredRows::ReadIndices(int64_t rows, const std::byte* stored, std::byte* out) const {
  const int64_t size = values_.element_bytes();
  for (int64_t i = 0; i < rows * columns_; ++i) {
    int32_t narrow = 0;
    std::memcpy(&narrow, stored + i * size, sizeof(narrow));
    int64_t index = narrow;
    if (size == sizeof(index)) std::memcpy(&index, stored + i * size, sizeof(index));
    if (index < 0 || index >= index_limit_) {
      return InvalidInput("it holds the index %d; expected 0 to %d", index, index_limit_ - 1);
    }
    std::memcpy(out + i * sizeof(narrow), &narrow, sizeof(narrow));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> StoredRows::ReadScales(int64_t first, int64_t count) const {
  std::vector<std::byte> stored(count * scales_.element_bytes());
  ASSAY_RETURN_IF_ERROR(scales_.Read(first * scales_.element_bytes(), stored));
  std::vector<float> scales(count);
  if (IsE8m0(scales_)) {
    std::ranges::transform(stored, scales.begin(), E8m0ToFloat);
  } else {
    ASSAY_ASSIGN_OR_RETURN(const TensorType type, scales_.FloatType());
    Decode(type, stored.data(), scales);
  }
  return scales;
}

}  // namespace assay
