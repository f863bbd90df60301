#pragma once

#include "gguf/reader.h"

namespace assay {

// Where a model's tensors come from.
struct ModelFile {
  const ModelSource* source = nullptr;
  const GgufReader* mapped = nullptr;  // The same. Without it, matrices have no `file_rows`.
};

}  // namespace assay
