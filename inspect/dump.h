#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/model_source.h"

namespace assay {

enum class DumpFormat {
  kText,  // A line for each row.
  kF32,   // Raw and little-endian.
  kNpy,   // The same after a NumPy header.
};

// From the extension, in any letter case.
absl::StatusOr<DumpFormat> DumpFormatOf(const std::string& path);

struct DumpRequest {
  size_t tensor = 0;
  DumpFormat format = DumpFormat::kText;
  int64_t first_row = 0;
  int64_t rows = 0;  // At most this many. Zero means up to the end.
};

// Decodes the rows a slab at a time, and hands the output to `write` in order.
absl::Status DumpTensor(const ModelSource& model, const DumpRequest& request,
                        absl::FunctionRef<absl::Status(absl::string_view)> write);

}  // namespace assay
