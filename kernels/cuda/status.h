#pragma once

#include <cuda_runtime_api.h>

#include "base/status.h"

namespace assay::cuda {

// `action` completes "CUDA failed to ...".
inline absl::Status ToStatus(cudaError_t error, absl::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  return Unavailable("CUDA failed to %s: %s", action, cudaGetErrorString(error));
}

}  // namespace assay::cuda
