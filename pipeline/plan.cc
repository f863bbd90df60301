#include "pipeline/plan.h"

#include <algorithm>

#include "base/status.h"
#include "kernels/blocks/block_types.h"
#include "kernels/encode/encoder.h"

namespace assay {
namespace {

absl::Status CheckConversion(const TensorInfo& from, TensorType to) {
  if (FindType(from.type) == nullptr) {
    return InvalidInput("the layout of %s is unknown", TypeName(from.type));
  }
  if (from.type == to) return absl::OkStatus();
  if (!CanDecode(from.type)) return InvalidInput("%s cannot be decoded", TypeName(from.type));
  if (!CanEncode(to)) return InvalidInput("%s cannot be encoded", TypeName(to));
  const int block_size = FindType(to)->block_size;
  if (from.columns() % block_size != 0) {
    return InvalidInput("rows of %d do not divide into %s blocks of %d", from.columns(),
                        TypeName(to), block_size);
  }
  return absl::OkStatus();
}

absl::Status CheckImportances(const TensorInfo& from, const std::vector<float>& importances) {
  if (!importances.empty() && std::ssize(importances) != from.columns()) {
    return InvalidInput("%d importances for %d columns", importances.size(), from.columns());
  }
  const auto bad = std::find_if_not(importances.begin(), importances.end(), IsImportance);
  if (bad != importances.end()) return InvalidInput("an importance of %g is out of range", *bad);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPlan(const ModelSource& source, const Plan& plan) {
  for (const PlannedTensor& tensor : plan.tensors) {
    if (tensor.source >= source.tensors().size()) {
      return InvalidInput("the plan names tensor %d of a model that has %d", tensor.source,
                          source.tensors().size());
    }
    const TensorInfo& from = source.tensors()[tensor.source];
    ASSAY_RETURN_IF_ERROR(InTensor(from, CheckConversion(from, tensor.type)));
    ASSAY_RETURN_IF_ERROR(InTensor(from, CheckImportances(from, tensor.importances)));
  }
  return absl::OkStatus();
}

TensorInfo PlannedInfo(const ModelSource& source, const PlannedTensor& tensor) {
  TensorInfo info = source.tensors()[tensor.source];
  info.type = tensor.type;
  return info;
}

std::vector<TensorInfo> PlannedInfos(const ModelSource& source, const Plan& plan) {
  std::vector<TensorInfo> infos;
  infos.reserve(plan.tensors.size());
  for (const PlannedTensor& tensor : plan.tensors) infos.push_back(PlannedInfo(source, tensor));
  return infos;
}

absl::Status InTensor(const TensorInfo& tensor, const absl::Status& status) {
  return status.ok() ? status : WithContext(status, absl::StrCat("tensor ", tensor.name));
}

}  // namespace assay
