#pragma once

#include <cuda_runtime_api.h>

namespace assay::cuda {

// Succeeds if the driver finds code in this program for the current GPU.
cudaError_t ProbeForCode();

// Tells whether that code is the one for sm_90a.
cudaError_t ProbeForWarpGroups(bool& has_warp_groups);

}  // namespace assay::cuda
