#include "pipeline/slab_loop.h"

#include <atomic>
#include <mutex>
#include <optional>

#include "base/progress.h"

namespace assay {

absl::Status SlabLoop::Run(const char* activity, Task task) {
  std::optional<ProgressBar> progress;
  if (show_progress_) progress.emplace(activity, slabs_.size());
  std::mutex mutex;
  std::atomic<int64_t> failed = INT64_MAX;
  absl::Status error;
  const auto run = [&](int64_t index, int thread) {
    if (failed < index) return;
    const absl::Status status = task(slabs_[index], thread);
    if (progress) progress->Advance(1);
    if (status.ok()) return;
    const std::lock_guard lock(mutex);
    if (failed < index) return;
    failed = index;
    error = status;
  };
  const auto follows = [&](int64_t index) {
    if (index == slabs_.size()) return false;
    const Slabs::Rows rows = slabs_[index];
    return rows.studied && !rows.StartsSegment();
  };
  pool_.ParallelFor(slabs_.size(), [&](int64_t index, int thread) {
    if (follows(index)) return;
    run(index, thread);
    while (follows(++index)) run(index, thread);
  });
  return error;
}

}  // namespace assay
