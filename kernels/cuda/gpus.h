#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace assay::cuda {

// False too in a build without CUDA.
bool HasGpu();

// Makes GPU `index` current on this thread and returns its name, if this build can run on it.
absl::StatusOr<std::string> SelectGpu(int index);

}  // namespace assay::cuda
