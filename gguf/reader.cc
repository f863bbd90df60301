#include "gguf/reader.h"

#include <algorithm>
#include <numeric>

#include "base/status.h"
#include "gguf/byte_order.h"
#include "gguf/format.h"
#include "gguf/header_parser.h"
#include "gguf/split.h"

namespace assay {
namespace {

// Tensors must be aligned, apart and inside the file. Their order does not matter.
absl::Status CheckPlacement(const Header& header, const GgufReader::Part& part) {
  std::vector<size_t> order(header.tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return header.offsets[a] < header.offsets[b]; });
  const TensorInfo* previous = nullptr;
  int64_t end = 0;
  for (const size_t i : order) {
    const TensorInfo& tensor = header.tensors[i];
    if (header.offsets[i] > kMaxFileBytes) {
      return InvalidInput("the file is damaged: tensor %s has the offset %d", tensor.name,
                          header.offsets[i]);
    }
    const auto offset = static_cast<int64_t>(header.offsets[i]);
    if (offset % part.alignment != 0) {
      return InvalidInput("the offset %d of tensor %s is not aligned to %d", offset, tensor.name,
                          part.alignment);
    }
    if (tensor.elements() == 0) continue;
    if (offset < end) return InvalidInput("tensor %s overlaps %s", tensor.name, previous->name);
    // Of an unknown type we know only that it takes some room.
    end = offset + (FindType(tensor.type) != nullptr ? tensor.bytes() : 1);
    previous = &tensor;
  }
  if (previous != nullptr && part.data_offset + end > part.file.size()) {
    return InvalidInput("the file is truncated: it has %d bytes, but tensor %s ends at %d",
                        part.file.size(), previous->name, part.data_offset + end);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<GgufReader>> GgufReader::OpenPart(const std::string& path) {
  std::unique_ptr<GgufReader> reader(new GgufReader);
  ASSAY_ASSIGN_OR_RETURN(reader->metadata_, reader->AddPart(path));
  return reader;
}

absl::StatusOr<std::unique_ptr<GgufReader>> GgufReader::Open(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(std::unique_ptr<GgufReader> reader, OpenPart(path));
  ASSAY_ASSIGN_OR_RETURN(const SplitInfo split, ReadSplitInfo(reader->metadata_));
  if (split.count > 1) {
    reader.reset(new GgufReader);
    ASSAY_RETURN_IF_ERROR(reader->AddSet(path, split));
  }
  RemoveSplitKeys(reader->metadata_);
  return reader;
}

absl::Status GgufReader::AddSet(const std::string& path, const SplitInfo& split) {
  for (SplitInfo expected = {0, split.count, split.tensors}; expected.index < split.count;
       ++expected.index) {
    ASSAY_ASSIGN_OR_RETURN(const std::string part, SiblingPartPath(path, split, expected.index));
    const std::string label = absl::StrFormat("part %d of %d", expected.index + 1, split.count);
    absl::StatusOr<Metadata> metadata = AddPart(part);
    ASSAY_RETURN_IF_ERROR(WithContext(metadata.status(), label));
    const absl::StatusOr<SplitInfo> found = ReadSplitInfo(*metadata);
    if (!found.ok() || *found != expected) {
      return InvalidInput("%s is not %s of the same model as %s", part, label, path);
    }
    if (expected.index == 0) metadata_ = *std::move(metadata);
  }
  if (std::cmp_not_equal(tensors_.size(), split.tensors)) {
    return InvalidInput("the parts of %s should hold %d tensors, but hold %d", path, split.tensors,
                        tensors_.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<Metadata> GgufReader::AddPart(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  absl::StatusOr<Metadata> metadata = AddFile(std::move(file));
  ASSAY_RETURN_IF_ERROR(WithContext(metadata.status(), path));
  return metadata;
}

absl::StatusOr<Metadata> GgufReader::AddFile(MappedFile file) {
  ASSAY_ASSIGN_OR_RETURN(Header header, ParseHeader(file.text()));
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(header.metadata));
  parts_.push_back({std::move(file), header.version, header.big_endian, alignment,
                    AlignUp(header.size, alignment)});
  ASSAY_RETURN_IF_ERROR(CheckPlacement(header, parts_.back()));
  for (size_t i = 0; i < header.tensors.size(); ++i) {
    TensorInfo& tensor = header.tensors[i];
    if (!tensor_by_name_.emplace(tensor.name, tensors_.size()).second) {
      return InvalidInput("duplicate tensor name %s", tensor.name);
    }
    tensors_.push_back(std::move(tensor));
    locations_.push_back(
        {parts_.size() - 1, parts_.back().data_offset + static_cast<int64_t>(header.offsets[i])});
  }
  return std::move(header.metadata);
}

std::vector<std::string> GgufReader::files() const {
  std::vector<std::string> paths;
  paths.reserve(parts_.size());
  for (const Part& part : parts_) paths.push_back(part.file.path());
  return paths;
}

std::optional<size_t> GgufReader::FindTensor(absl::string_view name) const {
  const auto found = tensor_by_name_.find(name);
  return found == tensor_by_name_.end() ? std::nullopt : std::optional(found->second);
}

absl::Status GgufReader::ReadRows(size_t tensor, int64_t first_row,
                                  std::span<std::byte> out) const {
  const TensorInfo& info = tensors_[tensor];
  const Part& part = parts_[locations_[tensor].part];
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, first_row, out.size()));
  ASSAY_RETURN_IF_ERROR(
      part.file.ReadAt(locations_[tensor].offset + first_row * info.row_bytes(), out));
  return part.big_endian ? SwapByteOrder(info, out) : absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> GgufReader::TensorBytes(size_t tensor) const {
  const TensorInfo& info = tensors_[tensor];
  const Part& part = parts_[locations_[tensor].part];
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, 0, 0));
  if (info.bytes() == 0) return std::span<const std::byte>();
  if (!part.big_endian) return part.file.bytes().subspan(locations_[tensor].offset, info.bytes());

  const std::lock_guard lock(swapped_mutex_);
  std::vector<std::byte>& kept = swapped_[tensor];
  if (kept.empty()) {
    std::vector<std::byte> bytes(info.bytes());
    ASSAY_RETURN_IF_ERROR(ReadRows(tensor, 0, bytes));
    kept = std::move(bytes);
  }
  return std::span<const std::byte>(kept);
}

}  // namespace assay
