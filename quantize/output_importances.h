#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"

namespace assay {

// The last norm scales each input of the output matrix. Where it makes a few of them far larger
// than the rest, as in GPT-2, errors in those columns are most of the error in the logits. This
// gives such columns their importance, and is empty for a model that has none.
absl::StatusOr<std::vector<float>> OutputImportances(const ModelSource& source, int64_t columns);

}  // namespace assay
