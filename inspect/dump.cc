#include "inspect/dump.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/shortest.h"
#include "base/status.h"
#include "gguf/format.h"
#include "kernels/decode.h"

namespace assay {
namespace {

constexpr int64_t kSlabWeights = 1 << 18;

// Version 1.0 of the format. NumPy lists the fastest axis last.
std::string NpyHeader(const std::vector<int64_t>& shape) {
  constexpr absl::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr int kPrefixBytes = kMagic.size() + 2;
  std::string fields = absl::StrCat("{'descr': '<f4', 'fortran_order': False, 'shape': (",
                                    absl::StrJoin(shape.rbegin(), shape.rend(), ", "),
                                    shape.size() == 1 ? ",)}" : ")}");
  fields.resize(AlignUp(kPrefixBytes + std::ssize(fields) + 1, 64) - kPrefixBytes, ' ');
  fields.back() = '\n';
  return absl::StrFormat("%s%c%c%s", kMagic, fields.size() & 0xff, fields.size() >> 8, fields);
}

std::string RowsAsText(std::span<const float> values, size_t columns) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    absl::StrAppend(&text, Shortest(values[i]), (i + 1) % columns == 0 ? "\n" : " ");
  }
  return text;
}

}  // namespace

absl::StatusOr<DumpFormat> DumpFormatOf(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".f32")) return DumpFormat::kF32;
  if (absl::EndsWithIgnoreCase(path, ".npy")) return DumpFormat::kNpy;
  if (absl::EndsWithIgnoreCase(path, ".txt")) return DumpFormat::kText;
  return InvalidInput("the output %s must end in .f32, .npy or .txt", path);
}

absl::Status DumpTensor(const ModelSource& model, const DumpRequest& request,
                        absl::FunctionRef<absl::Status(absl::string_view)> write) {
  const TensorInfo& tensor = model.tensors()[request.tensor];
  if (!CanDecode(tensor)) {
    return InvalidInput("tensor %s is %s, which this version cannot decode", tensor.name,
                        TypeName(tensor.type));
  }
  if (request.first_row != 0 && request.first_row >= tensor.rows()) {
    return InvalidInput("tensor %s has %d rows, so no row %d", tensor.name, tensor.rows(),
                        request.first_row);
  }
  const int64_t columns = tensor.columns();
  const int64_t end =
      request.rows == 0 ? tensor.rows() : std::min(tensor.rows(), request.first_row + request.rows);
  if (request.format == DumpFormat::kNpy) {
    const int64_t rows = end - request.first_row;
    ASSAY_RETURN_IF_ERROR(
        write(NpyHeader(rows == tensor.rows() ? tensor.shape : std::vector{columns, rows})));
  }
  if (columns == 0) return absl::OkStatus();

  const int64_t slab_rows = std::max<int64_t>(kSlabWeights / columns, 1);
  std::vector<std::byte> blocks;
  std::vector<float> values;
  for (int64_t row = request.first_row; row < end; row += slab_rows) {
    const int64_t rows = std::min(slab_rows, end - row);
    blocks.resize(rows * tensor.row_bytes());
    values.resize(rows * columns);
    ASSAY_RETURN_IF_ERROR(model.ReadRows(request.tensor, row, blocks));
    Decode(tensor, row * columns, blocks.data(), values);
    ASSAY_RETURN_IF_ERROR(
        request.format == DumpFormat::kText
            ? write(RowsAsText(values, columns))
            : write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}));
  }
  return absl::OkStatus();
}

}  // namespace assay
