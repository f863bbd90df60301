// Stands in for gpus.cc in a build without CUDA.

#include "base/status.h"
#include "kernels/cuda/gpus.h"

namespace assay::cuda {

bool HasGpu() { return false; }

absl::StatusOr<std::string> SelectGpu(int /*index*/) {
  return Unavailable("this build has no CUDA code: install the CUDA Toolkit and build again");
}

}  // namespace assay::cuda
