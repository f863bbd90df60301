#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/file_layout.h"
#include "gguf/metadata.h"
#include "gguf/model_source.h"

namespace assay {

struct PlannedTensor {
  size_t source = 0;  // Its index in the source's tensors().
  TensorType type = TensorType::kF32;
  // How much an error in each column counts: one row for the tensor, or one for each expert. Only
  // the ratios within a row matter. Empty for equally.
  std::vector<float> importances;
  std::string name;  // Empty to keep the source's.
  // A column's importance is then the sum of its squared weights, within each expert.
  bool importances_from_weights = false;
  bool supplied = false;  // Its bytes come from PipelineOptions::supply, and it has no receipt.
};

// All that an output will hold, apart from its receipts.
struct Plan {
  Metadata metadata;
  std::vector<PlannedTensor> tensors;  // In the order of the file.
  std::vector<size_t> part_tensors;    // For a split set, how many of them each part holds.
};

inline bool IsValidImportance(float value) { return std::isfinite(value) && value >= 0; }

// How many matrices a tensor stacks, such as one for each expert.
int64_t MatrixCount(const TensorInfo& tensor);

// Fails, naming the tensor, if a type cannot be read or written or does not fit its rows.
absl::Status CheckPlan(const ModelSource& source, const Plan& plan);

// Whether the pipeline searches for its scales. All others cost it no more than a copy.
bool IsSearched(const ModelSource& source, const PlannedTensor& tensor);

// Whether each of its matrices has to be seen whole before any row can be encoded.
bool IsStudied(const ModelSource& source, const PlannedTensor& tensor);

// The tensor as the output will hold it. Codebooks that are yet to be fitted are blank.
TensorInfo PlannedInfo(const ModelSource& source, const PlannedTensor& tensor);
std::vector<TensorInfo> PlannedInfos(const ModelSource& source, const Plan& plan);

// These two take a checked plan, and count the tensors that are copied without a known layout.
int64_t PlannedBytes(const ModelSource& source, const PlannedTensor& tensor);
Storage PlannedStorage(const ModelSource& source, const Plan& plan);

// Puts the tensor's name before the message of an error.
absl::Status InTensor(const TensorInfo& tensor, const absl::Status& status);

}  // namespace assay
