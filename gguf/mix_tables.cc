#include "gguf/mix_tables.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"

namespace assay {
namespace {

absl::Status WithoutTable(const TensorInfo& tensor, absl::string_view where) {
  return InvalidInput(
      "tensor %s has type %d, which is %s only with a table of codebooks (a fork of llama.cpp "
      "means something else by it), but %s",
      tensor.name, static_cast<uint32_t>(tensor.type), TypeName(tensor.type), where);
}

// What we write is held to the rules by which we read.
absl::Status CheckReadsBack(MixTable table, const std::vector<uint8_t>& bytes,
                            std::span<const TensorInfo* const> tensors, const MixScope& scope) {
  absl::flat_hash_map<absl::string_view, const TensorInfo*> by_name;
  for (const TensorInfo* tensor : tensors) by_name[tensor->name] = tensor;
  const absl::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto find = [&](const std::string& name) { return by_name.at(name); };
  return WithContext(ParseMixTable(table, text, scope, find).status(),
                     absl::StrCat("the table ", MixTableName(table), " cannot be made"));
}

}  // namespace

absl::Status SetMixTables(std::span<const TensorInfo> tensors, const MixScope& scope,
                          Metadata& file) {
  std::map<MixTable, std::vector<const TensorInfo*>> members;
  for (const TensorInfo& tensor : tensors) {
    if (!IsMix(tensor.type)) continue;
    ASSAY_RETURN_IF_ERROR(CheckStoredMixTensor(scope.architecture, tensor));
    if (std::ssize(tensor.codebooks) != CountCodebooks(tensor)) {
      return InvalidInput("tensor %s is %s, so it needs %d pairs of codebooks, but has %d",
                          tensor.name, TypeName(tensor.type), CountCodebooks(tensor),
                          tensor.codebooks.size());
    }
    members[FindMixPlace(scope.architecture, tensor)->table].push_back(&tensor);
  }
  Metadata tables;
  for (const auto& [table, held] : members) {
    ASSAY_ASSIGN_OR_RETURN(std::vector<uint8_t> bytes, SerializeMixTable(table, held, scope));
    ASSAY_RETURN_IF_ERROR(CheckReadsBack(table, bytes, held, scope));
    tables.Set(MixTableKey(scope.architecture, table), std::move(bytes));
  }
  const auto is_stale = [&](const Metadata::Entry& entry) {
    return IsMixTableKey(entry.key) && !tables.Has(entry.key);
  };
  if (std::ranges::any_of(file.entries(), is_stale)) {
    Metadata kept;
    for (const Metadata::Entry& entry : file.entries()) {
      if (!is_stale(entry)) kept.Set(entry.key, entry.value);
    }
    file = std::move(kept);
  }
  for (const auto& [key, value] : tables.entries()) file.Set(key, value);
  return absl::OkStatus();
}

absl::StatusOr<CodebooksByTensor> MixTableReader::Read(MixTable table, const Metadata& holder) {
  const std::string key = MixTableKey(scope_.architecture, table);
  const auto parse = [&](absl::string_view bytes,
                         const std::string& name) -> absl::StatusOr<CodebooksByTensor> {
    absl::StatusOr<CodebooksByTensor> parsed = ParseMixTable(table, bytes, scope_, find_);
    if (parsed.ok()) return parsed;
    return WithContext(parsed.status(), absl::StrCat("the table ", name, " is damaged"));
  };
  if (const Value* value = holder.Find(key)) {
    const auto* array = std::get_if<Array>(value);
    const auto* bytes =
        array == nullptr ? nullptr : std::get_if<std::vector<uint8_t>>(&array->items);
    if (bytes == nullptr) {
      return InvalidInput("the table %s must be u8[], but is %s", key, ValueTypeName(*value));
    }
    return parse({reinterpret_cast<const char*>(bytes->data()), bytes->size()}, key);
  }
  if (table == MixTable::kDmix2) return absl::NotFoundError("there is no key " + key);
  const std::string path = absl::StrCat(path_, ".", MixTableName(table), ".bin");
  const absl::StatusOr<std::string> bytes = load_(path);
  if (absl::IsNotFound(bytes.status())) {
    return absl::NotFoundError(absl::StrCat("there is no key ", key, " and no file ", path));
  }
  ASSAY_RETURN_IF_ERROR(bytes.status());
  loose_files_.push_back(path);
  return parse(*bytes, path);
}

absl::StatusOr<std::vector<MixCodebooks>> MixTableReader::CodebooksOf(const TensorInfo& tensor,
                                                                      const Metadata& part) {
  if (scope_.architecture.empty() && !part.Has(MixTableKey("", MixTable::kDmix2))) {
    return WithoutTable(tensor, metadata_.GetInt("split.no").value_or(0) > 0
                                    ? "this part of a set has no tables of its own"
                                    : "the file names no architecture to find the table under");
  }
  const std::optional<MixPlace> place = FindMixPlace(scope_.architecture, tensor);
  if (!place) return WithoutTable(tensor, "no table can describe such a tensor");
  const Metadata& holder =
      part.Has(MixTableKey(scope_.architecture, place->table)) ? part : metadata_;
  const auto [entry, is_new] = tables_.try_emplace({&holder, place->table});
  absl::StatusOr<CodebooksByTensor>& table = entry->second;
  if (is_new) table = Read(place->table, holder);
  if (absl::IsNotFound(table.status())) return WithoutTable(tensor, table.status().message());
  ASSAY_RETURN_IF_ERROR(table.status());
  const auto found = table->find(tensor.name);
  if (found != table->end()) return found->second;
  return InvalidInput("tensor %s is %s, but the table %s has no entry for it", tensor.name,
                      TypeName(tensor.type), MixTableName(place->table));
}

}  // namespace assay
