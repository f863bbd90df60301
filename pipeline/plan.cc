#include "pipeline/plan.h"

#include <algorithm>

#include "base/status.h"
#include "gguf/mix_tensors.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "kernels/encode/encoder.h"

namespace assay {
namespace {

// Without a layout there are no rows to read, and no way to change the byte order.
absl::Status CheckOpaqueCopy(const ModelSource& source, size_t tensor) {
  const auto* file = dynamic_cast<const GgufReader*>(&source);
  if (file != nullptr && !file->parts()[file->location(tensor).part].big_endian) {
    return absl::OkStatus();
  }
  return InvalidInput("the layout of %s is unknown, so only a little-endian GGUF file can give it",
                      TypeName(source.tensors()[tensor].type));
}

absl::Status CheckConversion(const ModelSource& source, const PlannedTensor& tensor) {
  const TensorInfo& from = source.tensors()[tensor.source];
  const TensorType to = tensor.type;
  if (from.type == to) {
    return FindType(to) != nullptr ? absl::OkStatus() : CheckOpaqueCopy(source, tensor.source);
  }
  if (!CanDecode(from)) return InvalidInput("%s cannot be decoded", TypeName(from.type));
  if (!CanEncode(to)) return InvalidInput("%s cannot be encoded", TypeName(to));
  const int block_size = FindType(to)->block_size;
  if (from.columns() % block_size != 0) {
    return InvalidInput("rows of %d do not divide into %s blocks of %d", from.columns(),
                        TypeName(to), block_size);
  }
  return absl::OkStatus();
}

absl::Status CheckImportances(const TensorInfo& from, const std::vector<float>& importances) {
  const int64_t count = std::ssize(importances);
  if (count != 0 && count != from.columns() && count != from.columns() * MatrixCount(from)) {
    return InvalidInput("%d importances for %d columns", count, from.columns());
  }
  const auto bad = std::find_if_not(importances.begin(), importances.end(), IsValidImportance);
  if (bad != importances.end()) return InvalidInput("an importance of %g is out of range", *bad);
  return absl::OkStatus();
}

}  // namespace

int64_t MatrixCount(const TensorInfo& tensor) {
  return tensor.shape.size() < 3 || tensor.shape[1] == 0 ? 1 : tensor.rows() / tensor.shape[1];
}

absl::Status CheckPlan(const ModelSource& source, const Plan& plan) {
  for (const PlannedTensor& tensor : plan.tensors) {
    if (tensor.source >= source.tensors().size()) {
      return InvalidInput("the plan names tensor %d of a model that has %d", tensor.source,
                          source.tensors().size());
    }
    const TensorInfo& from = source.tensors()[tensor.source];
    ASSAY_RETURN_IF_ERROR(InTensor(from, CheckConversion(source, tensor)));
    ASSAY_RETURN_IF_ERROR(InTensor(from, CheckImportances(from, tensor.importances)));
  }
  return absl::OkStatus();
}

bool IsSearched(const ModelSource& source, const PlannedTensor& tensor) {
  const TensorInfo& from = source.tensors()[tensor.source];
  return !tensor.supplied && from.type != tensor.type && from.elements() > 0 &&
         FindType(tensor.type)->block_size > 1;
}

bool IsStudied(const ModelSource& source, const PlannedTensor& tensor) {
  return IsSearched(source, tensor) && (IsMix(tensor.type) || tensor.importances_from_weights);
}

TensorInfo PlannedInfo(const ModelSource& source, const PlannedTensor& tensor) {
  TensorInfo info = source.tensors()[tensor.source];
  if (info.type != tensor.type) {
    // An absurd count is left for the writer to refuse.
    const bool fitted = IsMix(tensor.type) && FitsExpertTable(1, 1, CountCodebooks(info));
    info.codebooks.assign(fitted ? CountCodebooks(info) : 0, {});
  }
  info.type = tensor.type;
  if (!tensor.name.empty()) info.name = tensor.name;
  return info;
}

std::vector<TensorInfo> PlannedInfos(const ModelSource& source, const Plan& plan) {
  std::vector<TensorInfo> infos;
  infos.reserve(plan.tensors.size());
  for (const PlannedTensor& tensor : plan.tensors) infos.push_back(PlannedInfo(source, tensor));
  return infos;
}

int64_t PlannedBytes(const ModelSource& source, const PlannedTensor& tensor) {
  if (FindType(tensor.type) != nullptr) return PlannedInfo(source, tensor).bytes();
  return dynamic_cast<const GgufReader&>(source).location(tensor.source).bytes;
}

Storage PlannedStorage(const ModelSource& source, const Plan& plan) {
  Storage storage = {.part_tensors = plan.part_tensors};
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    const PlannedTensor& tensor = plan.tensors[i];
    if (FindType(tensor.type) == nullptr) storage.opaque_bytes[i] = PlannedBytes(source, tensor);
  }
  return storage;
}

absl::Status InTensor(const TensorInfo& tensor, const absl::Status& status) {
  return status.ok() ? status : WithContext(status, absl::StrCat("tensor ", tensor.name));
}

}  // namespace assay
