#include "gguf/index.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "gguf/format.h"
#include "gguf/mix_tables.h"
#include "gguf/placement.h"

namespace assay {
namespace {

// Names the absent parts after `first`, so that one more download fetches them all.
std::string OtherMissingParts(const std::string& path, const SplitInfo& split, int64_t first,
                              GgufIndex::Loader load) {
  constexpr size_t kMaxListed = 16;
  std::vector<std::string> missing;
  for (int64_t index = first + 1; index < split.count; ++index) {
    if (!absl::IsNotFound(load(SiblingPartPath(path, split, index).value()).status())) continue;
    missing.push_back(missing.size() == kMaxListed ? "..." : absl::StrCat(index + 1));
    if (missing.size() > kMaxListed) break;
  }
  return missing.empty() ? "" : absl::StrCat(" (also missing: ", absl::StrJoin(missing, ", "), ")");
}

}  // namespace

absl::StatusOr<GgufIndex> GgufIndex::Read(const std::string& path, SplitParts parts, Loader load,
                                          TableLoader load_table, const ReadOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const TensorType reading, ParseReading(options.reading));
  ASSAY_ASSIGN_OR_RETURN(Header header, load(path));
  const absl::StatusOr<SplitInfo> split =
      parts == SplitParts::kAll ? ReadSplitInfo(header.metadata) : SplitInfo{};
  ASSAY_RETURN_IF_ERROR(WithContext(split.status(), path));
  GgufIndex index;
  ASSAY_RETURN_IF_ERROR(split->count > 1
                            ? index.AddSet(path, std::move(header), *split, load)
                            : WithContext(index.AddPart(path, std::move(header)), path));
  ASSAY_RETURN_IF_ERROR(index.IndexNames());
  if (split->count > 1 && std::cmp_not_equal(index.tensors_.size(), split->tensors)) {
    return InvalidInput("the parts of %s should hold %d tensors, but hold %d", path, split->tensors,
                        index.tensors_.size());
  }
  if (parts == SplitParts::kAll) RemoveSplitKeys(index.metadata_);
  for (TensorInfo& tensor : index.tensors_) {
    if (tensor.type == TensorType::kQ2_0_ROCM) tensor.type = reading;
  }
  index.HandOutCodebooks(load_table);
  for (const auto& [tensor, fault] : index.table_faults_) {
    if (!options.allow_table_faults || absl::IsUnavailable(fault)) return WithContext(fault, path);
  }
  return index;
}

void GgufIndex::HandOutCodebooks(TableLoader load) {
  const auto find = [&](const std::string& name) -> const TensorInfo* {
    const std::optional<size_t> found = FindTensor(name);
    return found ? &tensors_[*found] : nullptr;
  };
  MixTableReader tables(parts_[0].path, metadata_, load, find);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!IsMix(tensors_[i].type)) continue;
    const size_t part = locations_[i].part;
    absl::StatusOr<std::vector<MixCodebooks>> codebooks =
        tables.CodebooksOf(tensors_[i], part == 0 ? metadata_ : later_metadata_[part - 1]);
    if (codebooks.ok()) {
      tensors_[i].codebooks = *std::move(codebooks);
    } else {
      table_faults_[i] = codebooks.status();
    }
  }
  loose_tables_ = tables.loose_files();
}

absl::Status GgufIndex::TableFault(size_t tensor) const {
  const auto found = table_faults_.find(tensor);
  return found == table_faults_.end() ? absl::OkStatus() : found->second;
}

absl::Status GgufIndex::AddSet(const std::string& path, Header given, const SplitInfo& split,
                               Loader load) {
  const bool big_endian = given.big_endian;
  for (SplitInfo expected = {0, split.count, split.tensors}; expected.index < split.count;
       ++expected.index) {
    ASSAY_ASSIGN_OR_RETURN(const std::string part, SiblingPartPath(path, split, expected.index));
    const std::string label = absl::StrFormat("part %d of %d", expected.index + 1, split.count);
    absl::StatusOr<Header> header =
        expected.index == split.index ? std::exchange(given, {}) : load(part);
    if (absl::IsNotFound(header.status())) {
      return WithContext(header.status(), label + " is missing" +
                                              OtherMissingParts(path, split, expected.index, load));
    }
    ASSAY_RETURN_IF_ERROR(WithContext(header.status(), label));
    const absl::StatusOr<SplitInfo> found = ReadSplitInfo(header->metadata);
    if (!found.ok() || *found != expected || header->big_endian != big_endian) {
      return InvalidInput("%s is not %s of the same model as %s", part, label, path);
    }
    ASSAY_RETURN_IF_ERROR(
        WithContext(AddPart(part, *std::move(header)), absl::StrCat(label, ": ", part)));
  }
  return absl::OkStatus();
}

absl::Status GgufIndex::AddPart(const std::string& path, Header header) {
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(header.metadata));
  const Part& part =
      parts_.emplace_back(Part{path, header.file_size, header.version, header.big_endian, alignment,
                               header.metadata_end, header.size, AlignUp(header.size, alignment)});
  ASSAY_ASSIGN_OR_RETURN(std::vector<Location> locations, PlaceTensors(header, part));
  if (parts_.size() == 1) {
    metadata_ = std::move(header.metadata);
    tensors_ = std::move(header.tensors);
    locations_ = std::move(locations);
    return absl::OkStatus();
  }
  later_metadata_.push_back(std::move(header.metadata));
  for (size_t i = 0; i < locations.size(); ++i) {
    tensors_.push_back(std::move(header.tensors[i]));
    locations_.emplace_back(locations[i]).part = parts_.size() - 1;
  }
  return absl::OkStatus();
}

absl::Status GgufIndex::IndexNames() {
  tensor_by_name_.reserve(tensors_.size());
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const auto [named, is_new] = tensor_by_name_.try_emplace(tensors_[i].name, i);
    if (is_new) continue;
    const size_t part = locations_[i].part;
    const size_t other = locations_[named->second].part;
    return InvalidInput(
        "%s: duplicate tensor name %s%s", parts_[part].path, tensors_[i].name,
        part == other ? ""
                      : absl::StrCat("; part ", other + 1, " has it too, so parts are mixed up"));
  }
  return absl::OkStatus();
}

std::optional<size_t> GgufIndex::FindTensor(absl::string_view name) const {
  const auto found = tensor_by_name_.find(name);
  return found == tensor_by_name_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace assay
