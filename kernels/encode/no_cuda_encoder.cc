// Stands in for cuda_encoder.cc in a build without CUDA.

#include "base/status.h"
#include "kernels/encode/cuda_encoder.h"

namespace assay::cuda {

absl::StatusOr<std::unique_ptr<Encoder>> CreateEncoder(int /*gpu*/, size_t /*input_bytes*/,
                                                       size_t /*output_bytes*/) {
  return Unavailable("this build has no CUDA encoders: install the CUDA Toolkit and build again");
}

}  // namespace assay::cuda
