#pragma once

#include <span>

#include "absl/status/status.h"
#include "gguf/imatrix.h"
#include "gguf/model_source.h"

namespace assay {

// ds4 takes an entry for each expert: "NAME.expert.E", "NAME.expert_E", or the expert's name in
// DeepSeek's checkpoint. This joins them into the tensor's own entry, unless it has one. An expert
// without any counts as never seen.
absl::Status JoinExpertEntries(std::span<const TensorInfo> tensors, Imatrix& imatrix);

}  // namespace assay
