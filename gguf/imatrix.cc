#include "gguf/imatrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/float_mode.h"
#include "base/mapped_file.h"
#include "base/status.h"
#include "gguf/foreign_files.h"
#include "gguf/format.h"
#include "gguf/reader.h"
#include "gguf/writer.h"

namespace assay {
namespace {

constexpr char kSumsSuffix[] = ".in_sum2";
constexpr char kCountsSuffix[] = ".counts";
constexpr char kChunkCountKey[] = "imatrix.chunk_count";
constexpr char kChunkSizeKey[] = "imatrix.chunk_size";
constexpr char kDatasetsKey[] = "imatrix.datasets";

// The legacy form has no magic. Its first count and length tell it from other files.
constexpr int64_t kMaxNameBytes = 4096;

class LegacyParser {
 public:
  explicit LegacyParser(absl::string_view file) : rest_(file) {}

  static bool Recognizes(absl::string_view file) {
    LegacyParser parser(file);
    const int64_t entries = parser.Integer().value_or(0);
    const int64_t name_bytes = parser.Integer().value_or(0);
    return entries > 0 && entries <= int64_t{kMaxTensors} && name_bytes > 0 &&
           name_bytes <= kMaxNameBytes;
  }

  absl::StatusOr<Imatrix> Parse() {
    Imatrix imatrix;
    ASSAY_ASSIGN_OR_RETURN(const int32_t entries, Integer());
    for (int32_t i = 0; i < entries; ++i) {
      const absl::Status status = AddEntry(imatrix);
      if (!status.ok()) return WithContext(status, absl::StrCat("entry ", i + 1, " of ", entries));
    }
    if (!rest_.empty())
      ASSAY_RETURN_IF_ERROR(WithContext(AddTrailer(imatrix), "after the entries"));
    return imatrix;
  }

 private:
  absl::StatusOr<absl::string_view> Take(int64_t bytes) {
    if (bytes < 0) return InvalidInput("the imatrix is damaged: a length is negative");
    if (bytes > std::ssize(rest_)) return InvalidInput("the imatrix is truncated or damaged");
    const absl::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  absl::StatusOr<int32_t> Integer() {
    int32_t value = 0;
    ASSAY_ASSIGN_OR_RETURN(const absl::string_view bytes, Take(sizeof(value)));
    std::memcpy(&value, bytes.data(), sizeof(value));
    return value;
  }

  // A count, and that many items.
  absl::StatusOr<absl::string_view> Items(int64_t item_bytes) {
    ASSAY_ASSIGN_OR_RETURN(const int32_t count, Integer());
    return Take(count * item_bytes);
  }

  absl::Status AddEntry(Imatrix& imatrix) {
    ASSAY_ASSIGN_OR_RETURN(const absl::string_view name, Items(1));
    ASSAY_ASSIGN_OR_RETURN(const int32_t calls, Integer());
    ASSAY_ASSIGN_OR_RETURN(const absl::string_view values, Items(sizeof(float)));
    if (name.empty() || std::ssize(name) > kMaxNameBytes || values.empty()) {
      return InvalidInput("the imatrix is damaged: a name of %d bytes has %d values", name.size(),
                          values.size() / sizeof(float));
    }
    const auto [entry, added] = imatrix.entries.try_emplace(std::string(name));
    if (!added) return InvalidInput("the imatrix has %s twice", name);
    entry->second.counts = {static_cast<float>(std::max(calls, 1))};
    entry->second.sums.resize(values.size() / sizeof(float));
    std::memcpy(entry->second.sums.data(), values.data(), values.size());
    return absl::OkStatus();
  }

  absl::Status AddTrailer(Imatrix& imatrix) {
    ASSAY_ASSIGN_OR_RETURN(imatrix.chunk_count, Integer());
    if (rest_.empty()) return absl::OkStatus();
    ASSAY_ASSIGN_OR_RETURN(const absl::string_view dataset, Items(1));
    if (!dataset.empty()) imatrix.datasets.emplace_back(dataset);
    if (rest_.empty()) return absl::OkStatus();
    return InvalidInput("the imatrix is damaged: %d bytes are left over", rest_.size());
  }

  absl::string_view rest_;
};

absl::Status AddTensor(const GgufReader& file, size_t index, Imatrix& imatrix) {
  const TensorInfo& tensor = file.tensors()[index];
  absl::string_view name = tensor.name;
  const bool sums = absl::ConsumeSuffix(&name, kSumsSuffix);
  if (!sums && !absl::ConsumeSuffix(&name, kCountsSuffix)) return absl::OkStatus();
  if (tensor.type != TensorType::kF32) {
    return InvalidInput("%s is %s, but an imatrix holds F32", tensor.name, TypeName(tensor.type));
  }
  Imatrix::Entry& entry = imatrix.entries[std::string(name)];
  std::vector<float>& values = sums ? entry.sums : entry.counts;
  values.resize(tensor.elements());
  return file.ReadRows(index, 0, std::as_writable_bytes(std::span(values)));
}

absl::StatusOr<Imatrix> FromGguf(const GgufReader& file) {
  Imatrix imatrix;
  for (size_t i = 0; i < file.tensors().size(); ++i) {
    ASSAY_RETURN_IF_ERROR(AddTensor(file, i, imatrix));
  }
  if (imatrix.entries.empty()) {
    return InvalidInput("this GGUF file is not an imatrix: no tensor's name ends in %s",
                        kSumsSuffix);
  }
  for (const auto& [name, entry] : imatrix.entries) {
    if (entry.sums.empty() || entry.counts.empty() ||
        entry.sums.size() % entry.counts.size() != 0) {
      return InvalidInput("the imatrix is damaged: %s has %d sums and %d counts", name,
                          entry.sums.size(), entry.counts.size());
    }
  }
  const Metadata& metadata = file.metadata();
  ASSAY_ASSIGN_OR_RETURN(imatrix.chunk_count, metadata.GetInt(kChunkCountKey, 0));
  ASSAY_ASSIGN_OR_RETURN(imatrix.chunk_size, metadata.GetInt(kChunkSizeKey, 0));
  if (metadata.Has(kDatasetsKey)) {
    ASSAY_ASSIGN_OR_RETURN(const StringArray* datasets, metadata.GetStrings(kDatasetsKey));
    for (const absl::string_view dataset : *datasets) imatrix.datasets.emplace_back(dataset);
  }
  return imatrix;
}

absl::StatusOr<Imatrix> InFile(absl::StatusOr<Imatrix> imatrix, const std::string& path) {
  if (!imatrix.ok()) return WithContext(imatrix.status(), path);
  return imatrix;
}

absl::Status WriteGgufForm(const Imatrix& imatrix, const std::string& path,
                           const OutputOptions& options) {
  Metadata metadata;
  metadata.Set("general.type", "imatrix");
  metadata.Set(kDatasetsKey, imatrix.datasets);
  metadata.Set(kChunkCountKey, static_cast<uint32_t>(imatrix.chunk_count));
  metadata.Set(kChunkSizeKey, static_cast<uint32_t>(imatrix.chunk_size));
  std::vector<TensorInfo> tensors;
  std::vector<std::span<const float>> values;
  for (const auto& [name, entry] : imatrix.entries) {
    const int64_t rows = std::ssize(entry.counts);
    const auto shape = [&](int64_t columns) {
      return rows == 1 ? std::vector{columns} : std::vector{columns, rows};
    };
    tensors.push_back({name + kSumsSuffix, TensorType::kF32, shape(std::ssize(entry.sums) / rows)});
    tensors.push_back({name + kCountsSuffix, TensorType::kF32, shape(1)});
    values.insert(values.end(), {entry.sums, entry.counts});
  }
  ASSAY_ASSIGN_OR_RETURN(const auto writer, GgufWriter::Create(path, metadata, tensors, options));
  for (size_t i = 0; i < values.size(); ++i) {
    ASSAY_RETURN_IF_ERROR(writer->WriteRows(i, 0, std::as_bytes(values[i])));
  }
  return writer->Finish();
}

// Each value is a mean times the entry's number of chunks. An unseen expert has means of 1.
std::string LegacyForm(const Imatrix& imatrix) {
  const ScopedDefaultFloatMode float_mode;
  std::string file;
  const auto add = [&](auto number) {
    static_assert(sizeof(number) == 4);
    file.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  const auto add_text = [&](const std::string& text) {
    add(static_cast<int32_t>(text.size()));
    file += text;
  };
  add(static_cast<int32_t>(imatrix.entries.size()));
  for (const auto& [name, entry] : imatrix.entries) {
    const float most = std::max(std::ranges::max(entry.counts), 1.0F);
    const float chunks = std::ceil(most / static_cast<float>(imatrix.chunk_size));
    add_text(name);
    add(static_cast<int32_t>(chunks));
    add(static_cast<int32_t>(entry.sums.size()));
    for (size_t i = 0; i < entry.sums.size(); ++i) {
      const float count = entry.CountAt(i);
      add(count == 0 ? chunks : entry.sums[i] / count * chunks);
    }
  }
  add(static_cast<int32_t>(imatrix.chunk_count));
  add_text(imatrix.datasets.empty() ? "" : imatrix.datasets.front());
  return file;
}

}  // namespace

absl::Status WriteImatrix(const Imatrix& imatrix, ImatrixForm form, const std::string& path,
                          const OutputOptions& options) {
  return form == ImatrixForm::kGguf ? WriteGgufForm(imatrix, path, options)
                                    : WriteFile(path, LegacyForm(imatrix), options);
}

absl::StatusOr<Imatrix> ParseLegacyImatrix(absl::string_view file) {
  if (LegacyParser::Recognizes(file)) return LegacyParser(file).Parse();
  return InvalidInput("not an imatrix, in the GGUF form or the legacy one: %s",
                      absl::StripPrefix(DescribeForeignFile(file), "not a GGUF file: "));
}

absl::StatusOr<Imatrix> ReadImatrix(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  if (!absl::StartsWith(file.text(), kGgufMagic)) {
    return InFile(ParseLegacyImatrix(file.text()), path);
  }
  ASSAY_ASSIGN_OR_RETURN(const std::unique_ptr<GgufReader> reader, GgufReader::Open(path));
  return InFile(FromGguf(*reader), path);
}

}  // namespace assay
