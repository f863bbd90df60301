#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "convert/architectures/blueprint.h"
#include "convert/safetensors.h"
#include "gguf/tensor_type.h"

namespace assay {

// A stored tensor, with its scales if it has any, read as rows of a GGUF type. A vector's rows are
// its elements.
class StoredRows {
 public:
  struct Expected {
    std::vector<int64_t> shape;  // As PyTorch has it.
    ScaleBlock fp8_block;
    int64_t index_limit = 0;  // As in Layout.
  };

  // Fails if a type or a shape does not fit.
  static absl::StatusOr<StoredRows> Create(StoredTensor values, std::optional<StoredTensor> scales,
                                           const Expected& expected);

  // The narrowest type that loses nothing. FP8 with arbitrary scales has none, and gives F32.
  TensorType type() const { return type_; }

  // The tensor, if its bytes are those of type(), or else null.
  const StoredTensor* plain() const { return format_ == Format::kPlain ? &values_ : nullptr; }

  // Fills `out` with whole rows, which must exist, of type() or of F32. Thread-safe.
  absl::Status Read(int64_t first, TensorType type, std::span<std::byte> out) const;

 private:
  enum class Format { kPlain, kFp8, kFp4, kIndices };

  StoredRows() = default;

  absl::Status Identify(const Expected& expected);
  absl::Status IdentifyFp8(const Expected& expected);
  absl::Status IdentifyFp4(std::vector<int64_t> shape);

  absl::Status ReadOwnType(int64_t first, int64_t rows, std::span<std::byte> out) const;
  absl::Status ReadFp8(int64_t first, int64_t rows, const std::byte* codes, std::byte* out) const;
  absl::Status ReadFp4(int64_t first, int64_t rows, const std::byte* codes, std::byte* out) const;
  absl::Status ReadIndices(int64_t rows, const std::byte* stored, std::byte* out) const;
  absl::StatusOr<std::vector<float>> ReadScales(int64_t first, int64_t count) const;

  StoredTensor values_;
  StoredTensor scales_;
  Format format_ = Format::kPlain;
  TensorType type_ = TensorType::kF32;
  int64_t columns_ = 0;
  int64_t matrix_rows_ = 0;  // A stack's blocks start anew with each matrix.
  int64_t stored_row_bytes_ = 0;
  ScaleBlock block_;
  int64_t index_limit_ = 0;
};

}  // namespace assay
