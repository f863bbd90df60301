#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/model_source.h"

namespace assay {

// Whether the tensor's rows are whole blocks of the type and, for 105 or 106, a table can hold it.
bool FitsRows(TensorType type, const TensorInfo& tensor, absl::string_view architecture);

// `wanted` or, if its blocks do not suit the tensor's rows, a type with no more error. Type 105 or
// 106 for a tensor that no table can describe is an error.
absl::StatusOr<TensorType> FitToRows(TensorType wanted, const TensorInfo& tensor,
                                     absl::string_view architecture);

}  // namespace assay
