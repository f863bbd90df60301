#pragma once

#include "base/thread_pool.h"
#include "kernels/expert_ops.h"

namespace assay::scalar {

void Route(const RouteOp& op, ThreadPool& pool);
void SumRoutes(const SumRoutesOp& op, ThreadPool& pool);

}  // namespace assay::scalar
