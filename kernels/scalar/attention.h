#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "kernels/ops.h"

namespace assay::scalar {

size_t CacheBytes(const CacheShape& shape);

void Attend(const AttentionOp& op, ThreadPool& pool);

}  // namespace assay::scalar
