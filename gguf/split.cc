#include "gguf/split.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr absl::string_view kIndexKey = "split.no";
constexpr absl::string_view kCountKey = "split.count";
constexpr absl::string_view kTensorsKey = "split.tensors.count";

std::string PartSuffix(int64_t index, int64_t count) {
  return absl::StrFormat("-%05d-of-%05d.gguf", index + 1, count);
}

}  // namespace

absl::StatusOr<SplitInfo> ReadSplitInfo(const Metadata& metadata) {
  SplitInfo split;
  ASSAY_ASSIGN_OR_RETURN(split.count, metadata.GetInt(kCountKey, 1));
  // llama-gguf-split leaves a count of 0 in a merged file.
  if (split.count <= 1) return SplitInfo{};
  ASSAY_ASSIGN_OR_RETURN(split.index, metadata.GetInt(kIndexKey));
  ASSAY_ASSIGN_OR_RETURN(split.tensors, metadata.GetInt(kTensorsKey));
  if (split.index < 0 || split.index >= split.count || split.count > kMaxParts) {
    return InvalidInput("the file is damaged: %s is %d and %s is %d", kIndexKey, split.index,
                        kCountKey, split.count);
  }
  return split;
}

Metadata PartMetadata(const Metadata& model, const SplitInfo& split) {
  Metadata part;
  if (split.index == 0) {
    part = model;
  } else if (const Value* alignment = model.Find("general.alignment")) {
    part.Set("general.alignment", *alignment);  // Readers take each part's from that part.
  }
  // llama.cpp insists on these widths, and writes this order.
  part.Set(kIndexKey, static_cast<uint16_t>(split.index));
  part.Set(kTensorsKey, static_cast<int32_t>(split.tensors));
  part.Set(kCountKey, static_cast<uint16_t>(split.count));
  return part;
}

void RemoveSplitKeys(Metadata& metadata) {
  for (const absl::string_view key : {kIndexKey, kCountKey, kTensorsKey}) metadata.Remove(key);
}

bool IsSplitKey(absl::string_view key) {
  return key == kIndexKey || key == kCountKey || key == kTensorsKey;
}

std::string NewPartPath(absl::string_view name, int64_t index, int64_t count) {
  if (!absl::ConsumeSuffix(&name, PartSuffix(0, count))) absl::ConsumeSuffix(&name, ".gguf");
  return absl::StrCat(name, PartSuffix(index, count));
}

absl::StatusOr<std::string> SiblingPartPath(const std::string& path, const SplitInfo& split,
                                            int64_t index) {
  const std::string suffix = PartSuffix(split.index, split.count);
  if (!absl::EndsWith(path, suffix)) {
    return InvalidInput("%s is part %d of %d, so its name must end in %s to lead to the others",
                        path, split.index + 1, split.count, suffix);
  }
  return path.substr(0, path.size() - suffix.size()) + PartSuffix(index, split.count);
}

}  // namespace assay
