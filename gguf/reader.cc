#include "gguf/reader.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "gguf/byte_order.h"
#include "gguf/foreign_files.h"
#include "gguf/mix_table_format.h"

namespace assay {
namespace {

// A short header is copied, which costs less than faulting its pages in and unmapping them.
absl::StatusOr<Header> ReadHeader(const MappedFile& file) {
  std::array<char, 16 << 10> start;
  const std::span<char> head = std::span(start).first(std::min(std::ssize(start), file.size()));
  ASSAY_RETURN_IF_ERROR(file.ReadAt(0, std::as_writable_bytes(head)));
  absl::StatusOr<Header> header = ParseHeader({head.data(), head.size()}, file.size());
  if (header.ok()) return header;
  return ParseHeader(file.text());
}

// Mapped, which refuses a pipe instead of waiting on it. One byte past the limit tells the parser.
absl::StatusOr<std::string> ReadLooseTable(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  return std::string(file.text().substr(0, kMaxMixTableBytes + 1));
}

// A header without a line feed survives a transfer as text, but the data after it grows.
absl::Status CheckSurplus(const GgufIndex& index, std::span<const MappedFile> files) {
  std::vector<int64_t> ends;
  for (const GgufIndex::Part& part : index.parts()) ends.push_back(part.data_offset);
  for (size_t i = 0; i < index.tensors().size(); ++i) {
    const GgufIndex::Location& location = index.location(i);
    ends[location.part] = std::max(ends[location.part], location.offset + location.bytes);
  }
  for (size_t part = 0; part < files.size(); ++part) {
    const int64_t alignment = index.parts()[part].alignment;
    if (files[part].size() <= ends[part] || files[part].size() % alignment == 0) continue;
    if (const auto cause = DescribeTextTransfer(files[part].text())) {
      return InvalidInput("%s: %s", files[part].path(), *cause);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<GgufReader>> GgufReader::Open(const std::string& path,
                                                             const ReadOptions& options) {
  return Read(path, SplitParts::kAll, options);
}

absl::StatusOr<std::unique_ptr<GgufReader>> GgufReader::OpenPart(const std::string& path,
                                                                 const ReadOptions& options) {
  return Read(path, SplitParts::kOne, options);
}

absl::StatusOr<std::unique_ptr<GgufReader>> GgufReader::Read(const std::string& path,
                                                             SplitParts parts,
                                                             const ReadOptions& options) {
  std::map<std::string, MappedFile> opened;
  const auto load = [&](const std::string& part) -> absl::StatusOr<Header> {
    ASSAY_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(part));
    absl::StatusOr<Header> header = ReadHeader(file);
    ASSAY_RETURN_IF_ERROR(WithContext(header.status(), part));
    opened.emplace(part, std::move(file));
    return header;
  };
  std::unique_ptr<GgufReader> reader(new GgufReader);
  ASSAY_ASSIGN_OR_RETURN(reader->index_,
                         GgufIndex::Read(path, parts, load, ReadLooseTable, options));
  for (const Part& part : reader->parts())
    reader->files_.push_back(std::move(opened.at(part.path)));
  ASSAY_RETURN_IF_ERROR(CheckSurplus(reader->index_, reader->files_));
  return reader;
}

std::vector<std::string> GgufReader::files() const {
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const MappedFile& file : files_) paths.push_back(file.path());
  for (const std::string& table : index_.loose_tables()) paths.push_back(table);
  return paths;
}

absl::Status GgufReader::ReadStored(size_t tensor, int64_t first, std::span<std::byte> out) const {
  const Location& where = location(tensor);
  if (first < 0 || std::ssize(out) > where.bytes - first) {
    return InvalidInput("tensor %s has %d bytes, so no %d from byte %d", tensors()[tensor].name,
                        where.bytes, out.size(), first);
  }
  return files_[where.part].ReadAt(where.offset + first, out);
}

absl::Status GgufReader::ReadRows(size_t tensor, int64_t first_row,
                                  std::span<std::byte> out) const {
  const TensorInfo& info = tensors()[tensor];
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, first_row, out.size()));
  ASSAY_RETURN_IF_ERROR(ReadStored(tensor, first_row * info.row_bytes(), out));
  return parts()[location(tensor).part].big_endian ? SwapByteOrder(info, out) : absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> GgufReader::TensorBytes(size_t tensor) const {
  const TensorInfo& info = tensors()[tensor];
  const Location& where = location(tensor);
  ASSAY_RETURN_IF_ERROR(ValidateRows(info, 0, 0));
  if (where.bytes == 0) return std::span<const std::byte>();
  if (!parts()[where.part].big_endian) {
    return files_[where.part].bytes().subspan(where.offset, where.bytes);
  }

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
