#include "kernels/cpu/cpu_backend.h"

#include "kernels/scalar/scalar_backend.h"

namespace assay::cpu {

std::unique_ptr<Backend> NewBackend(ThreadPool& pool) {
  return std::make_unique<scalar::ScalarBackend>(pool);
}

}  // namespace assay::cpu
