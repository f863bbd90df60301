#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "kernels/backend.h"

namespace assay::cpu {

// The threaded SIMD back end, for the best instruction set of this machine.
std::unique_ptr<Backend> NewBackend(ThreadPool& pool);

}  // namespace assay::cpu
