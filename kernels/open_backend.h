#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "kernels/backend.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/device.h"

namespace assay {

// `pool` must outlive the back end.
absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const Device& device, ThreadPool& pool,
                                                     cpu::Dots dots = cpu::Dots::kBest);

}  // namespace assay
