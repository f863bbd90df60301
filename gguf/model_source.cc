#include "gguf/model_source.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "gguf/format.h"

namespace assay {

int64_t TensorInfo::columns() const { return shape.empty() ? 1 : shape[0]; }

int64_t TensorInfo::rows() const {
  int64_t rows = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) rows *= shape[axis];
  return rows;
}

absl::Status ValidateTensor(const TensorInfo& tensor) {
  if (tensor.name.empty()) return InvalidInput("a tensor has no name");
  if (tensor.shape.size() > kMaxDimensions) {
    return InvalidInput("tensor %s has %d dimensions; the limit is %d", tensor.name,
                        tensor.shape.size(), kMaxDimensions);
  }
  int64_t product = 1;  // Without zeros, which would hide an overflow in the other dimensions.
  for (const int64_t length : tensor.shape) {
    if (length < 0 || length > kMaxElements / product) {
      return InvalidInput("the dimensions of tensor %s are too large: %s", tensor.name,
                          FormatShape(tensor.shape));
    }
    product *= std::max<int64_t>(length, 1);
  }
  const TypeInfo* type = FindType(tensor.type);
  if (type != nullptr && tensor.columns() % type->block_size != 0) {
    return InvalidInput("tensor %s has rows of %d, not a multiple of %s's block of %d", tensor.name,
                        tensor.columns(), type->name, type->block_size);
  }
  return absl::OkStatus();
}

absl::Status ValidateRows(const TensorInfo& tensor, int64_t first_row, size_t bytes) {
  if (FindType(tensor.type) == nullptr) {
    return InvalidInput("tensor %s has %s, whose layout is unknown", tensor.name,
                        TypeName(tensor.type));
  }
  const auto size = static_cast<int64_t>(bytes);
  if (first_row < 0 || first_row > tensor.rows() ||
      size > (tensor.rows() - first_row) * tensor.row_bytes() ||
      (size != 0 && size % tensor.row_bytes() != 0)) {
    return InvalidInput("%d bytes from row %d are not whole rows of tensor %s (%s, %s)", bytes,
                        first_row, tensor.name, TypeName(tensor.type), FormatShape(tensor.shape));
  }
  return absl::OkStatus();
}

std::string FormatShape(std::span<const int64_t> shape) {
  return shape.empty() ? "1" : absl::StrJoin(shape, " x ");
}

}  // namespace assay
