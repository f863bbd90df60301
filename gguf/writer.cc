#include "gguf/writer.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "gguf/format.h"
#include "gguf/header_parser.h"
#include "gguf/serialize.h"

namespace assay {
namespace {

struct Layout {
  std::string header;
  std::vector<int64_t> offsets;  // From `data_offset`.
  int64_t data_offset = 0;
  int64_t file_size = 0;
};

absl::StatusOr<Layout> PlanLayout(const Metadata& metadata, std::span<const TensorInfo> tensors) {
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(metadata));
  Layout layout;
  absl::flat_hash_set<absl::string_view> names;
  int64_t data_size = 0;
  for (const TensorInfo& tensor : tensors) {
    ASSAY_RETURN_IF_ERROR(ValidateTensor(tensor));
    ASSAY_RETURN_IF_ERROR(ValidateRows(tensor, 0, 0));
    if (!names.insert(tensor.name).second) {
      return InvalidInput("duplicate tensor name %s", tensor.name);
    }
    layout.offsets.push_back(data_size);
    // ggml expects padding after the last tensor too.
    data_size = AlignUp(data_size + tensor.bytes(), alignment);
    if (data_size > kMaxFileBytes) return InvalidInput("the tensors are too large for one file");
  }
  layout.header = SerializeHeader(metadata, tensors, layout.offsets);
  // We never write what we would refuse to read.
  ASSAY_RETURN_IF_ERROR(ParseHeader(layout.header).status());
  layout.data_offset = AlignUp(static_cast<int64_t>(layout.header.size()), alignment);
  layout.file_size = layout.data_offset + data_size;
  return layout;
}

absl::Status CheckWrittenOnce(const TensorInfo& tensor,
                              std::vector<std::pair<int64_t, int64_t>> written) {
  if (tensor.bytes() == 0) return absl::OkStatus();
  std::sort(written.begin(), written.end());
  written.emplace_back(tensor.rows(), 0);
  int64_t next = 0;
  for (const auto& [first, count] : written) {
    if (first != next) {
      return absl::InternalError(absl::StrFormat("row %d of tensor %s was %s",
                                                 std::min(first, next), tensor.name,
                                                 first < next ? "written twice" : "never written"));
    }
    next += count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> GgufFileSize(const Metadata& metadata,
                                     std::span<const TensorInfo> tensors) {
  ASSAY_ASSIGN_OR_RETURN(const Layout layout, PlanLayout(metadata, tensors));
  return layout.file_size;
}

absl::StatusOr<std::unique_ptr<GgufWriter>> GgufWriter::Create(const std::string& path,
                                                               const Metadata& metadata,
                                                               std::span<const TensorInfo> tensors,
                                                               const OutputOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const Layout layout, PlanLayout(metadata, tensors));
  ASSAY_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, options));
  ASSAY_RETURN_IF_ERROR(file.Resize(layout.file_size));
  ASSAY_RETURN_IF_ERROR(file.Append(layout.header));
  std::unique_ptr<GgufWriter> writer(new GgufWriter(std::move(file)));
  for (size_t i = 0; i < tensors.size(); ++i) {
    writer->slots_.push_back({tensors[i], layout.data_offset + layout.offsets[i]});
  }
  return writer;
}

absl::Status GgufWriter::WriteRows(size_t tensor, int64_t first_row,
                                   std::span<const std::byte> rows) {
  Slot& slot = slots_[tensor];
  ASSAY_RETURN_IF_ERROR(ValidateRows(slot.tensor, first_row, rows.size()));
  if (rows.empty()) return absl::OkStatus();
  const int64_t row_bytes = slot.tensor.row_bytes();
  ASSAY_RETURN_IF_ERROR(WithContext(file_.WriteAt(slot.offset + first_row * row_bytes, rows),
                                    "tensor " + slot.tensor.name));
  const std::lock_guard lock(written_mutex_);
  slot.written.emplace_back(first_row, static_cast<int64_t>(rows.size()) / row_bytes);
  return absl::OkStatus();
}

absl::Status GgufWriter::Finish() {
  for (const Slot& slot : slots_)
    ASSAY_RETURN_IF_ERROR(CheckWrittenOnce(slot.tensor, slot.written));
  return file_.Publish();
}

}  // namespace assay
