#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "kernels/backend.h"

namespace assay::cpu {

// Whether to take AVX-VNNI or DotProd where the machine has it. Both give the same bits.
enum class Dots { kBest, kPlain };

// The threaded SIMD back end, for the best instruction set of this machine.
std::unique_ptr<Backend> NewBackend(ThreadPool& pool, Dots dots = Dots::kBest);

}  // namespace assay::cpu
