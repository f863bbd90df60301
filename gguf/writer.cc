#include "gguf/writer.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "gguf/byte_order.h"
#include "gguf/split.h"

namespace assay {
namespace {

int64_t TotalSize(std::span<const FileLayout> layouts) {
  int64_t total = 0;
  for (const FileLayout& layout : layouts) total += layout.size;
  return total;
}

}  // namespace

absl::StatusOr<int64_t> GgufFileSize(const Metadata& metadata, std::span<const TensorInfo> tensors,
                                     const Storage& storage) {
  ASSAY_ASSIGN_OR_RETURN(const auto layouts, LayOutFiles(metadata, tensors, storage));
  return TotalSize(layouts);
}

std::vector<std::string> GgufFilePaths(const std::string& path, const Storage& storage) {
  const int64_t count = std::ssize(storage.part_tensors);
  if (count == 0 || path.empty()) return {path};
  std::vector<std::string> paths(count);
  for (int64_t part = 0; part < count; ++part) paths[part] = NewPartPath(path, part, count);
  return paths;
}

absl::StatusOr<std::unique_ptr<GgufWriter>> GgufWriter::Create(const std::string& path,
                                                               const Metadata& metadata,
                                                               std::span<const TensorInfo> tensors,
                                                               const OutputOptions& options,
                                                               const Storage& storage) {
  ASSAY_ASSIGN_OR_RETURN(const auto layouts, LayOutFiles(metadata, tensors, storage));
  std::unique_ptr<GgufWriter> writer(new GgufWriter);
  writer->big_endian_ = storage.big_endian;
  for (const std::string& part : GgufFilePaths(path, storage)) {
    ASSAY_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(part, options));
    const size_t index = writer->files_.size();
    writer->files_.push_back(std::move(file));
    for (const FileLayout::Extent& extent : layouts[index].tensors) {
      writer->slots_.push_back({tensors[writer->slots_.size()], index, extent});
    }
  }
  ASSAY_RETURN_IF_ERROR(writer->CheckRoom(layouts));
  for (size_t i = 0; i < layouts.size(); ++i) {
    ASSAY_RETURN_IF_ERROR(writer->files_[i].Resize(layouts[i].size));
    ASSAY_RETURN_IF_ERROR(writer->files_[i].Append(layouts[i].header));
  }
  return writer;
}

// Finds, before any work is done, the tensor at which writing would fail.
absl::Status GgufWriter::CheckRoom(std::span<const FileLayout> layouts) const {
  const int64_t free = files_[0].FreeSpace();
  const int64_t limit = OutputFile::SizeLimit();
  int64_t earlier_files = 0;
  size_t file = 0;
  for (const Slot& slot : slots_) {
    while (file < slot.file) earlier_files += layouts[file++].size;
    const int64_t end = slot.extent.offset + slot.extent.bytes;
    if (end > limit) {
      return InvalidInput(
          "cannot write %s: File too large: it needs %s, and tensor %s would pass the file-size "
          "limit of %s",
          files_[file].path(), FormatSize(layouts[file].size), slot.tensor.name, FormatSize(limit));
    }
    if (earlier_files + end > free) {
      return InvalidInput(
          "no space for %s: the model needs %s and the disk has %s free, so it would be full at "
          "tensor %s",
          files_[file].path(), FormatSize(TotalSize(layouts)), FormatSize(free), slot.tensor.name);
    }
  }
  return absl::OkStatus();
}

absl::Status GgufWriter::WriteRows(size_t tensor, int64_t first_row,
                                   std::span<const std::byte> rows) {
  const TensorInfo& info = slots_[tensor].tensor;
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, first_row, rows.size()));
  std::vector<std::byte> swapped;
  if (big_endian_) {
    swapped.assign(rows.begin(), rows.end());
    ASSAY_RETURN_IF_ERROR(SwapByteOrder(info, swapped));
    rows = swapped;
  }
  return WriteBytes(tensor, first_row * info.row_bytes(), rows);
}

absl::Status GgufWriter::WriteBytes(size_t tensor, int64_t first,
                                    std::span<const std::byte> bytes) {
  Slot& slot = slots_[tensor];
  ASSAY_RETURN_IF_ERROR(CheckInside(slot, first, std::ssize(bytes)));
  return Record(slot, first, std::ssize(bytes),
                files_[slot.file].WriteAt(slot.extent.offset + first, bytes));
}

absl::Status GgufWriter::CopyBytes(size_t tensor, int64_t first, const MappedFile& from,
                                   int64_t offset, int64_t size) {
  Slot& slot = slots_[tensor];
  ASSAY_RETURN_IF_ERROR(CheckInside(slot, first, size));
  return Record(slot, first, size,
                files_[slot.file].CopyAt(slot.extent.offset + first, from, offset, size));
}

absl::Status GgufWriter::CheckInside(const Slot& slot, int64_t first, int64_t size) {
  if (first >= 0 && size >= 0 && size <= slot.extent.bytes - first) return absl::OkStatus();
  return InvalidInput("%d bytes from byte %d are not inside tensor %s", size, first,
                      slot.tensor.name);
}

absl::Status GgufWriter::Record(Slot& slot, int64_t first, int64_t size,
                                const absl::Status& outcome) {
  if (!outcome.ok()) return WithContext(outcome, "tensor " + slot.tensor.name);
  const std::lock_guard lock(written_mutex_);
  if (size != 0) slot.written.emplace_back(first, size);
  return absl::OkStatus();
}

absl::Status GgufWriter::CheckWrittenOnce(Slot& slot) {
  std::sort(slot.written.begin(), slot.written.end());
  const auto fault = [&](int64_t byte, const char* what) {
    const int64_t row_bytes = std::max<int64_t>(slot.extent.bytes / slot.tensor.rows(), 1);
    return absl::InternalError(
        absl::StrFormat("row %d of tensor %s was %s", byte / row_bytes, slot.tensor.name, what));
  };
  int64_t next = 0;
  for (const auto& [first, size] : slot.written) {
    if (first < next) return fault(first, "written twice");
    if (first > next) break;
    next += size;
  }
  return next == slot.extent.bytes ? absl::OkStatus() : fault(next, "never written");
}

absl::Status GgufWriter::Finish() {
  for (Slot& slot : slots_) ASSAY_RETURN_IF_ERROR(CheckWrittenOnce(slot));
  return OutputFile::PublishTogether(files_);
}

}  // namespace assay
