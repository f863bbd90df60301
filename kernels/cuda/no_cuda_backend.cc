// Stands in for cuda_backend.cc in a build without CUDA.

#include "kernels/cuda/cuda_backend.h"
#include "kernels/cuda/gpus.h"

namespace assay::cuda {

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(int gpu) { return SelectGpu(gpu).status(); }

}  // namespace assay::cuda
