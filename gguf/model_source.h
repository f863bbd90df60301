#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gguf/metadata.h"
#include "gguf/mix_codebooks.h"
#include "gguf/tensor_type.h"

namespace assay {

struct TensorInfo {
  std::string name;
  TensorType type = TensorType::kF32;
  std::vector<int64_t> shape;  // The row length comes first.
  // Types 105 and 106: one for each expert, or one for a plain matrix.
  std::vector<MixCodebooks> codebooks;

  int64_t columns() const;
  int64_t rows() const;  // Over all dimensions after the first.
  int64_t elements() const { return columns() * rows(); }

  // These two need a known type.
  int64_t row_bytes() const { return RowBytes(type, columns()); }
  int64_t bytes() const { return row_bytes() * rows(); }
};

// Checks the name, the shape and that the size can be represented. An unknown type passes.
absl::Status ValidateTensor(const TensorInfo& tensor);

// Checks that the type is known, and that `bytes` from `first_row` on are whole rows of the tensor.
absl::Status ValidateRows(const TensorInfo& tensor, int64_t first_row, size_t bytes);

// "768 x 50257".
std::string FormatShape(std::span<const int64_t> shape);

// A model as GGUF sees it, wherever it is stored: one file, a split set or a checkpoint.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  virtual const Metadata& metadata() const = 0;
  virtual std::span<const TensorInfo> tensors() const = 0;

  // The files behind the source, so that no tool replaces one of them.
  virtual std::vector<std::string> files() const = 0;

  // Fills `out`, a whole number of rows, from `first_row` of tensors()[tensor] onwards, in that
  // tensor's type and little-endian. Thread-safe, and leaves nothing resident but `out`.
  virtual absl::Status ReadRows(size_t tensor, int64_t first_row,
                                std::span<std::byte> out) const = 0;
};

}  // namespace assay
