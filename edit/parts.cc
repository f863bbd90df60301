#include "edit/parts.h"

#include "base/status.h"
#include "gguf/format.h"
#include "gguf/serialize.h"
#include "gguf/split.h"

namespace assay {
namespace {

constexpr size_t kDefaultTensors = 128;

int64_t HeaderBytes(const Metadata& metadata, std::span<const TensorInfo> tensors = {}) {
  return std::ssize(SerializeHeader(metadata, tensors, std::vector<int64_t>(tensors.size())));
}

// The size of a part as it fills.
struct PartSize {
  PartSize With(const TensorRef& tensor, int64_t table_bytes) const {
    const int64_t listing = HeaderBytes({}, std::span(&tensor.info(), 1)) - HeaderBytes({});
    return {alignment, header + listing + table_bytes,
            data + AlignUp(tensor.location().bytes, alignment), tensors + 1};
  }
  int64_t bytes() const { return AlignUp(header, alignment) + data; }

  int64_t alignment = 0;
  int64_t header = 0;
  int64_t data = 0;
  size_t tensors = 0;
};

// What each tensor's codebooks add to a later part, at most: its entry, a table and their keys.
absl::StatusOr<std::vector<int64_t>> TableBytes(const EditPlan& plan) {
  const SplitInfo later = {.index = 1};
  const int64_t bare = HeaderBytes(PartMetadata(plan.metadata, later));
  std::vector<int64_t> bytes(plan.tensors.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const TensorInfo& tensor = plan.tensors[i].info();
    if (!IsMix(tensor.type)) continue;
    ASSAY_ASSIGN_OR_RETURN(const Metadata keys, FileMetadata(plan.metadata, {&tensor, 1}, later));
    bytes[i] = HeaderBytes(keys) - bare;
  }
  return bytes;
}

// Names what needs the most room, so that the size in the message is sure to do.
absl::Status CheckEachFits(const EditPlan& plan, const PartSize& first, const PartSize& later,
                           std::span<const int64_t> table_bytes, int64_t max_bytes) {
  std::string largest = "the metadata";
  int64_t needed = first.bytes();
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    const TensorRef& tensor = plan.tensors[i];
    if (const int64_t bytes = later.With(tensor, table_bytes[i]).bytes(); bytes > needed) {
      largest = "tensor " + tensor.info().name;
      needed = bytes;
    }
  }
  if (needed <= max_bytes) return absl::OkStatus();
  return InvalidInput("%s cannot be cut, and needs a part of %d bytes; the limit is %d", largest,
                      needed, max_bytes);
}

}  // namespace

absl::StatusOr<std::vector<size_t>> CutIntoParts(const EditPlan& plan, const PartLimits& limits) {
  const int64_t max_bytes = limits.max_bytes != 0 ? limits.max_bytes : INT64_MAX;
  size_t max_tensors = limits.max_tensors;
  if (max_tensors == 0) max_tensors = limits.max_bytes != 0 ? SIZE_MAX : kDefaultTensors;

  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, DataAlignment(plan.metadata));
  ASSAY_ASSIGN_OR_RETURN(const Metadata with_tables, MetadataWithTables(plan));
  ASSAY_ASSIGN_OR_RETURN(const std::vector<int64_t> table_bytes, TableBytes(plan));
  PartSize part = {alignment, HeaderBytes(PartMetadata(with_tables, {.index = 0}))};
  const PartSize later = {alignment, HeaderBytes(PartMetadata(plan.metadata, {.index = 1}))};
  ASSAY_RETURN_IF_ERROR(CheckEachFits(plan, part, later, table_bytes, max_bytes));

  std::vector<size_t> counts = {0};
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    const TensorRef& tensor = plan.tensors[i];
    part = part.With(tensor, counts.size() == 1 ? 0 : table_bytes[i]);
    if (part.tensors > max_tensors || part.bytes() > max_bytes ||
        (limits.no_tensors_first && counts.size() == 1)) {
      part = later.With(tensor, table_bytes[i]);
      counts.push_back(0);
    }
    ++counts.back();
  }
  return counts;
}

std::vector<size_t> PresentParts(const GgufReader& model) {
  if (model.parts().size() == 1) return {};
  std::vector<size_t> counts(model.parts().size());
  for (size_t i = 0; i < model.tensors().size(); ++i) ++counts[model.location(i).part];
  return counts;
}

}  // namespace assay
