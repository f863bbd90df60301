#pragma once

#include <cuda_runtime_api.h>

namespace assay::cuda {

// Succeeds if the driver finds code in this program for the current GPU.
cudaError_t ProbeForCode();

}  // namespace assay::cuda
