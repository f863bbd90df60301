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
  PartSize With(const TensorRef& tensor) const {
    return {alignment, header + HeaderBytes({}, std::span(&tensor.info(), 1)) - HeaderBytes({}),
            data + AlignUp(tensor.location().bytes, alignment), tensors + 1};
  }
  int64_t bytes() const { return AlignUp(header, alignment) + data; }

  int64_t alignment = 0;
  int64_t header = 0;
  int64_t data = 0;
  size_t tensors = 0;
};

// Names what needs the most room, so that the size in the message is sure to do.
absl::Status CheckEachFits(const EditPlan& plan, const PartSize& first, const PartSize& later,
                           int64_t max_bytes) {
  std::string largest = "the metadata";
  int64_t needed = first.bytes();
  for (const TensorRef& tensor : plan.tensors) {
    if (const int64_t bytes = later.With(tensor).bytes(); bytes > needed) {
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
  PartSize part = {alignment, HeaderBytes(PartMetadata(plan.metadata, {.index = 0}))};
  const PartSize later = {alignment, HeaderBytes(PartMetadata(plan.metadata, {.index = 1}))};
  ASSAY_RETURN_IF_ERROR(CheckEachFits(plan, part, later, max_bytes));

  std::vector<size_t> counts = {0};
  for (const TensorRef& tensor : plan.tensors) {
    part = part.With(tensor);
    if (part.tensors > max_tensors || part.bytes() > max_bytes ||
        (limits.no_tensors_first && counts.size() == 1)) {
      part = later.With(tensor);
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
