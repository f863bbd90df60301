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
  std::unique_ptr<GgufWriter> writer(new GgufWriter);
  ASSAY_ASSIGN_OR_RETURN(writer->layouts_, LayOutFiles(metadata, tensors, storage));
  writer->metadata_ = metadata;
  writer->storage_ = storage;
  const auto kept_path = [&](size_t index) {
    return absl::StrCat(options.keep_as, "-", index + 1);
  };
  OutputOptions part_options = options;
  for (const std::string& part : GgufFilePaths(path, storage)) {
    const size_t index = writer->files_.size();
    if (!options.keep_as.empty()) part_options.keep_as = kept_path(index);
    ASSAY_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(part, part_options));
    writer->files_.push_back(std::move(file));
    for (const FileLayout::Extent& extent : writer->layouts_[index].tensors) {
      writer->slots_.push_back({tensors[writer->slots_.size()], index, extent});
    }
  }
  ASSAY_RETURN_IF_ERROR(writer->CheckRoom());
  for (size_t i = 0; i < writer->files_.size(); ++i) {
    ASSAY_RETURN_IF_ERROR(writer->files_[i].Resize(writer->layouts_[i].size));
    if (options.keep_as.empty()) continue;
    ASSAY_ASSIGN_OR_RETURN(MappedFile leftover, MappedFile::Open(kept_path(i)));
    writer->leftovers_.push_back(std::move(leftover));
  }
  return writer;
}

// Finds, before any work is done, the tensor at which writing would fail.
absl::Status GgufWriter::CheckRoom() const {
  const int64_t free = files_[0].FreeSpace();
  const int64_t limit = OutputFile::SizeLimit();
  int64_t earlier_files = 0;  // Less what an earlier writer has taken for them all.
  for (const OutputFile& kept : files_) earlier_files -= kept.UsedSpace();
  size_t file = 0;
  for (const Slot& slot : slots_) {
    while (file < slot.file) earlier_files += layouts_[file++].size;
    const int64_t end = slot.extent.offset + slot.extent.bytes;
    if (end > limit) {
      return InvalidInput(
          "cannot write %s: File too large: it needs %s, and tensor %s would pass the file-size "
          "limit of %s",
          files_[file].path(), FormatSize(layouts_[file].size), slot.tensor.name,
          FormatSize(limit));
    }
    if (earlier_files + end > free) {
      return InvalidInput(
          "no space for %s: the model needs %s and the disk has %s free, so it would be full at "
          "tensor %s",
          files_[file].path(), FormatSize(TotalSize(layouts_)), FormatSize(free), slot.tensor.name);
    }
  }
  return absl::OkStatus();
}

absl::Status GgufWriter::WriteRows(size_t tensor, int64_t first_row,
                                   std::span<const std::byte> rows) {
  const TensorInfo& info = slots_[tensor].tensor;
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, first_row, rows.size()));
  std::vector<std::byte> swapped;
  if (storage_.big_endian) {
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

absl::Status GgufWriter::ReadLeftover(size_t tensor, int64_t first,
                                      std::span<std::byte> out) const {
  const Slot& slot = slots_[tensor];
  ASSAY_RETURN_IF_ERROR(CheckInside(slot, first, std::ssize(out)));
  return leftovers_[slot.file].ReadAt(slot.extent.offset + first, out);
}

absl::Status GgufWriter::KeepLeftover(size_t tensor, int64_t first, int64_t size) {
  return Record(slots_[tensor], first, size, CheckInside(slots_[tensor], first, size));
}

absl::Status GgufWriter::Amend(const Metadata& metadata) {
  std::vector<TensorInfo> tensors;
  tensors.reserve(slots_.size());
  for (const Slot& slot : slots_) tensors.push_back(slot.tensor);
  ASSAY_ASSIGN_OR_RETURN(std::vector<FileLayout> layouts, LayOutFiles(metadata, tensors, storage_));
  if (layouts[0].header.size() != layouts_[0].header.size() ||
      layouts[0].size != layouts_[0].size) {
    return absl::InternalError("the amended metadata would move the tensors");
  }
  layouts_ = std::move(layouts);
  metadata_ = metadata;
  return absl::OkStatus();
}

absl::Status GgufWriter::SetCodebooks(size_t tensor, std::vector<MixCodebooks> codebooks) {
  TensorInfo& info = slots_[tensor].tensor;
  if (codebooks.size() != info.codebooks.size()) {
    return absl::InternalError("other codebooks would change the size of a table");
  }
  info.codebooks = std::move(codebooks);
  codebooks_changed_ = true;
  return absl::OkStatus();
}

absl::Status GgufWriter::CheckInside(const Slot& slot, int64_t first, int64_t size) {
  if (first >= 0 && size >= 0 && size <= slot.extent.bytes - first) return absl::OkStatus();
  return InvalidInput("%d bytes from byte %d are not inside tensor %s", size, first,
                      slot.tensor.name);
}

absl::Status GgufWriter::Record(Slot& slot, int64_t first, int64_t size,
                                const absl::Status& outcome) {
  if (!outcome.ok()) return WithContext(outcome, "tensor " + slot.tensor.name);
  if (size == 0) return absl::OkStatus();
  const std::lock_guard lock(written_mutex_);
  auto& ranges = slot.written;
  const std::pair range(first, size);
  const auto added = ranges.insert(std::upper_bound(ranges.begin(), ranges.end(), range), range);
  // Ranges that touch become one, so that the list does not grow with the tensor.
  const auto join_next = [&](auto left) {
    const auto right = left + 1;
    if (right == ranges.end() || left->first + left->second != right->first) return;
    left->second += right->second;
    ranges.erase(right);
  };
  join_next(added);
  if (added != ranges.begin()) join_next(added - 1);
  return absl::OkStatus();
}

absl::Status GgufWriter::CheckWrittenOnce(const Slot& slot) {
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

// An earlier writer may have had another layout.
absl::Status GgufWriter::ClearPadding(size_t file) {
  static constexpr std::byte kZeros[4096] = {};
  const FileLayout& layout = layouts_[file];
  std::vector<FileLayout::Extent> extents = layout.tensors;
  extents.push_back({layout.size, 0});
  int64_t at = std::ssize(layout.header);
  for (const FileLayout::Extent& extent : extents) {
    for (; at < extent.offset; at += std::ssize(kZeros)) {
      const int64_t size = std::min<int64_t>(extent.offset - at, std::ssize(kZeros));
      ASSAY_RETURN_IF_ERROR(files_[file].WriteAt(at, std::span(kZeros).first(size)));
    }
    at = extent.offset + extent.bytes;
  }
  return absl::OkStatus();
}

absl::Status GgufWriter::Finish() {
  for (const Slot& slot : slots_) ASSAY_RETURN_IF_ERROR(CheckWrittenOnce(slot));
  if (codebooks_changed_) ASSAY_RETURN_IF_ERROR(Amend(metadata_));
  for (size_t file = 0; file < files_.size(); ++file) {
    if (!leftovers_.empty()) ASSAY_RETURN_IF_ERROR(ClearPadding(file));
    ASSAY_RETURN_IF_ERROR(files_[file].Append(layouts_[file].header));
  }
  return OutputFile::PublishTogether(files_);
}

}  // namespace assay
