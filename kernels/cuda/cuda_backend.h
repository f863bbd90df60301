#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/backend.h"

namespace assay::cuda {

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int gpu);

}  // namespace assay::cuda
