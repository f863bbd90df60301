#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/cpu/range.h"
#include "kernels/portable.h"

namespace assay::cpu {

// Calls `step` with each index below `count`, in tasks of `task_size`.
template <typename Step>
void ForEachItem(ThreadPool& pool, int count, int task_size, Step step) {
  pool.ParallelFor(DivideUp(count, task_size), [&](int64_t task, int /*worker*/) {
    const Range items = Piece(static_cast<int>(task), task_size, count);
    for (int item = items.first; item < items.end; ++item) step(item);
  });
}

}  // namespace assay::cpu
