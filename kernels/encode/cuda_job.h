#pragma once

#include <cuda_runtime_api.h>

#include "kernels/encode/job.h"

namespace assay::cuda {

// Queues a job whose target is quantized and whose buffers are on the GPU. If a weight is bad, the
// kernel sets `*refused` to 1.
cudaError_t LaunchJob(const EncodeJob& job, int* refused, cudaStream_t stream);

}  // namespace assay::cuda
