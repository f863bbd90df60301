#include "kernels/open_backend.h"

#include "kernels/cuda/cuda_backend.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay {

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const Device& device, ThreadPool& pool,
                                                     cpu::Dots dots) {
  if (device.kind == Device::Kind::kCuda) return cuda::NewBackend(device.index);
  if (device.kind == Device::Kind::kCpu) return cpu::NewBackend(pool, dots);
  return std::make_unique<scalar::ScalarBackend>(pool);
}

}  // namespace assay
