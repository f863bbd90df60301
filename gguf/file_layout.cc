#include "gguf/file_layout.h"

#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "gguf/format.h"
#include "gguf/header_parser.h"
#include "gguf/mix_tables.h"
#include "gguf/serialize.h"

namespace assay {
namespace {

absl::StatusOr<std::vector<int64_t>> TensorSizes(std::span<const TensorInfo> tensors,
                                                 const Storage& storage) {
  std::vector<int64_t> sizes;
  absl::flat_hash_set<absl::string_view> names;
  for (const TensorInfo& tensor : tensors) {
    ASSAY_RETURN_IF_ERROR(ValidateTensor(tensor));
    if (!names.insert(tensor.name).second) {
      return InvalidInput("duplicate tensor name %s", tensor.name);
    }
    const auto opaque = storage.opaque_bytes.find(sizes.size());
    const bool known = opaque == storage.opaque_bytes.end();
    if (known) ASSAY_RETURN_IF_ERROR(ValidateRows(tensor, 0, 0));
    sizes.push_back(known ? tensor.bytes() : opaque->second);
  }
  return sizes;
}

absl::StatusOr<FileLayout> LayOutFile(const Metadata& metadata, std::span<const TensorInfo> tensors,
                                      std::span<const int64_t> sizes, bool big_endian) {
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(metadata));
  std::vector<int64_t> offsets;
  int64_t data_size = 0;
  for (const int64_t size : sizes) {
    offsets.push_back(data_size);
    // ggml expects padding after the last tensor too.
    data_size = AlignUp(data_size + size, alignment);
    if (data_size > kMaxFileBytes) return InvalidInput("the tensors are too large for one file");
  }
  FileLayout file = {.header = SerializeHeader(metadata, tensors, offsets, big_endian)};
  ASSAY_RETURN_IF_ERROR(ParseHeader(file.header).status());
  const int64_t data_offset = AlignUp(std::ssize(file.header), alignment);
  for (size_t i = 0; i < sizes.size(); ++i) {
    file.tensors.push_back({data_offset + offsets[i], sizes[i]});
  }
  file.size = data_offset + data_size;
  return file;
}

}  // namespace

absl::StatusOr<Metadata> FileMetadata(const Metadata& model, std::span<const TensorInfo> tensors,
                                      const std::optional<SplitInfo>& split) {
  const MixScope scope = MixScope::Of(model);
  Metadata file = split ? PartMetadata(model, *split) : model;
  const size_t keys = file.entries().size();
  ASSAY_RETURN_IF_ERROR(SetMixTables(tensors, scope, file));
  if (split && split->index > 0 && file.entries().size() > keys) {
    file.Set("general.architecture", scope.architecture);
  }
  return file;
}

absl::StatusOr<std::vector<FileLayout>> LayOutFiles(const Metadata& metadata,
                                                    std::span<const TensorInfo> tensors,
                                                    const Storage& storage) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, TensorSizes(tensors, storage));
  const std::vector<size_t>& counts = storage.part_tensors;
  std::vector<FileLayout> files;
  if (counts.empty()) {
    Metadata with_tables;
    if (!storage.keep_tables) {
      ASSAY_ASSIGN_OR_RETURN(with_tables, FileMetadata(metadata, tensors, std::nullopt));
    }
    const Metadata& keys = storage.keep_tables ? metadata : with_tables;
    ASSAY_ASSIGN_OR_RETURN(files.emplace_back(),
                           LayOutFile(keys, tensors, sizes, storage.big_endian));
    return files;
  }
  if (std::ssize(counts) > kMaxParts) {
    return InvalidInput("that makes %d parts; the limit is %d", counts.size(), kMaxParts);
  }
  if (std::accumulate(counts.begin(), counts.end(), size_t{0}) != tensors.size()) {
    return absl::InternalError("the parts do not add up to the model's tensors");
  }
  size_t first = 0;
  for (const size_t count : counts) {
    const SplitInfo split = {std::ssize(files), std::ssize(counts), std::ssize(tensors)};
    const std::span<const TensorInfo> held = tensors.subspan(first, count);
    ASSAY_ASSIGN_OR_RETURN(const Metadata keys,
                           FileMetadata(metadata, files.empty() ? tensors : held, split));
    ASSAY_ASSIGN_OR_RETURN(
        files.emplace_back(),
        LayOutFile(keys, held, std::span(sizes).subspan(first, count), storage.big_endian));
    first += count;
  }
  return files;
}

}  // namespace assay
