#pragma once

#include <cuda_runtime_api.h>

namespace assay::cuda {

// Succeeds if the driver finds code in this program for the current GPU.
cudaError_t ProbeForCode();

// Tells whether that code is the one for sm_90a.
cudaError_t ProbeForWarpGroups(bool& has_warp_groups);

// The architectures, such as 75, of the PTX behind that code and of its machine code.
cudaError_t ProbeForVersions(int& ptx, int& machine);

}  // namespace assay::cuda
