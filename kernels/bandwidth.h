#pragma once

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "kernels/backend.h"
#include "kernels/device.h"

namespace assay {

// The bytes per second that `device` reads from its memory: the best of a few passes over 1 GiB,
// or over half of what is free. On the host, all of the pool's threads read.
absl::StatusOr<double> MeasureBandwidth(const Device& device, Backend& backend, ThreadPool& pool);

}  // namespace assay
