#pragma once

#include <span>

#include "base/thread_pool.h"
#include "kernels/ops.h"

namespace assay::scalar {

void Project(const ProjectionInput& input, std::span<const Projection> projections,
             ThreadPool& pool);

}  // namespace assay::scalar
