#include "convert/safetensors.h"

#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr char kSingleFile[] = "model.safetensors";
constexpr char kIndexFile[] = "model.safetensors.index.json";
constexpr int64_t kLengthBytes = 8;
constexpr int64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

absl::StatusOr<absl::string_view> HeaderText(const MappedFile& file) {
  if (absl::StartsWith(file.text(), "version https://git-lfs")) {
    return InvalidInput("is a Git LFS pointer, not the weights; run `git lfs pull`");
  }
  if (file.size() < kLengthBytes) return InvalidInput("has only %d bytes", file.size());
  uint64_t length = 0;
  for (int i = 0; i < kLengthBytes; ++i) length |= static_cast<uint64_t>(file.bytes()[i]) << 8 * i;
  if (length > kMaxHeaderBytes) {
    return InvalidInput("is not a safetensors file: its header would have %d bytes", length);
  }
  if (length > static_cast<uint64_t>(file.size() - kLengthBytes)) {
    return InvalidInput("is cut short, within its header of %d bytes", length);
  }
  return file.text().substr(kLengthBytes, length);
}

absl::StatusOr<StoredTensor> ReadEntry(const JsonTree& entry, int64_t data_offset,
                                       int64_t file_size) {
  const std::span<const JsonTree> range = entry["data_offsets"].items();
  const int64_t begin = range.size() == 2 ? range[0].natural().value_or(-1) : -1;
  const int64_t end = range.size() == 2 ? range[1].natural().value_or(-1) : -1;
  if (begin < 0 || end < begin) return InvalidInput("%s has invalid data_offsets", entry.key());
  if (data_offset + end > file_size) {
    return InvalidInput("is cut short: it has %d bytes, and %s ends at %d", file_size, entry.key(),
                        data_offset + end);
  }
  StoredTensor tensor = {.offset = data_offset + begin,
                         .bytes = end - begin,
                         .dtype = std::string(entry["dtype"].text())};
  for (const JsonTree& size : entry["shape"].items()) {
    tensor.shape.push_back(size.natural().value_or(-1));
    if (tensor.shape.back() < 0) return InvalidInput("%s has an invalid shape", entry.key());
  }
  return tensor;
}

absl::Status AddTensors(const std::shared_ptr<const MappedFile>& file, StoredTensors& tensors) {
  ASSAY_ASSIGN_OR_RETURN(const absl::string_view text, HeaderText(*file));
  ASSAY_ASSIGN_OR_RETURN(const JsonTree header, JsonTree::Parse(text));
  for (const JsonTree& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    ASSAY_ASSIGN_OR_RETURN(StoredTensor tensor,
                           ReadEntry(entry, kLengthBytes + std::ssize(text), file->size()));
    tensor.file = file;
    if (!tensors.emplace(entry.key(), std::move(tensor)).second) {
      return InvalidInput("holds %s a second time", entry.key());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> ListShards(CheckpointFiles& files) {
  ASSAY_ASSIGN_OR_RETURN(const auto single, files.Find(kSingleFile));
  if (single) return std::set<std::string>{kSingleFile};
  ASSAY_ASSIGN_OR_RETURN(const JsonTree index, files.ReadJson(kIndexFile));
  if (index.is_null()) {
    return files.Missing(
        absl::StrCat(kSingleFile, " or ", kIndexFile, " (PyTorch's .bin files are not read)"));
  }
  std::set<std::string> shards;
  for (const JsonTree& shard : index["weight_map"].items()) shards.emplace(shard.text());
  if (shards.empty() || shards.contains("")) {
    return InvalidInput("%s: weight_map must name a file for each tensor", kIndexFile);
  }
  return shards;
}

}  // namespace

int64_t StoredTensor::element_bytes() const {
  if (dtype == "I64") return 8;
  if (dtype == "F32" || dtype == "I32") return 4;
  if (dtype == "F16" || dtype == "BF16") return 2;
  return dtype == "F8_E4M3" || dtype == "F8_E8M0" || dtype == "I8" || dtype == "U8" ? 1 : 0;
}

absl::Status StoredTensor::CheckSize() const {
  int64_t needed = element_bytes();
  bool overflow = false;
  for (const int64_t size : shape) overflow |= __builtin_mul_overflow(needed, size, &needed);
  if (!overflow && needed == bytes) return absl::OkStatus();
  return InvalidInput("its %d bytes do not fit %s [%s]", bytes, dtype, absl::StrJoin(shape, ", "));
}

absl::StatusOr<TensorType> StoredTensor::FloatType() const {
  if (dtype != "F32" && dtype != "F16" && dtype != "BF16") {
    return InvalidInput("its type is \"%s\"; expected F32, F16 or BF16", dtype);
  }
  return ParseType(dtype).value_or(TensorType::kF32);
}

absl::StatusOr<StoredTensors> OpenSafetensors(CheckpointFiles& files) {
  ASSAY_ASSIGN_OR_RETURN(const std::set<std::string> shards, ListShards(files));
  StoredTensors tensors;
  for (const std::string& shard : shards) {
    ASSAY_ASSIGN_OR_RETURN(const std::optional<std::string> path, files.Find(shard));
    if (!path) return files.Missing(shard);
    ASSAY_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(*path));
    ASSAY_RETURN_IF_ERROR(
        WithContext(AddTensors(std::make_shared<MappedFile>(std::move(file)), tensors), shard));
  }
  return tensors;
}

}  // namespace assay
