#pragma once

#include <memory>

#include "runtime/model.h"

namespace assay {

absl::StatusOr<std::unique_ptr<Model>> LoadDeepSeek4(const ModelFile& file, Backend& backend,
                                                     const ModelOptions& options);

}  // namespace assay
