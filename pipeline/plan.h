#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "gguf/metadata.h"
#include "gguf/model_source.h"

namespace assay {

struct PlannedTensor {
  size_t source = 0;  // Its index in the source's tensors().
  TensorType type = TensorType::kF32;
  std::vector<float> importances;  // How much an error in each column counts. Empty for equally.
};

// All that an output file will hold.
struct Plan {
  Metadata metadata;
  std::vector<PlannedTensor> tensors;  // In the order of the file.
};

// Fails, naming the tensor, if a type cannot be read or written or does not fit its rows.
absl::Status CheckPlan(const ModelSource& source, const Plan& plan);

// The tensor as the output will hold it.
TensorInfo PlannedInfo(const ModelSource& source, const PlannedTensor& tensor);
std::vector<TensorInfo> PlannedInfos(const ModelSource& source, const Plan& plan);

// Puts the tensor's name before the message of an error.
absl::Status InTensor(const TensorInfo& tensor, const absl::Status& status);

}  // namespace assay
