#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>

#include "base/float_mode.h"

namespace assay {
namespace {

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::thread::hardware_concurrency());
}

// Yielding while it spins keeps a pool with more threads than cores moving.
uint32_t AwaitChange(const std::atomic<uint32_t>& value, uint32_t old) {
  constexpr int kSpins = 1 << 15;
  constexpr int kSpinsPerYield = 1 << 9;
  for (int spin = 1; spin <= kSpins && value.load(std::memory_order_relaxed) == old; ++spin) {
    if (spin % kSpinsPerYield == 0) std::this_thread::yield();
  }
  value.wait(old);
  return value.load();
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  threads = std::min(threads > 0 ? threads : UsableCores(), kMaxThreads);
  for (int worker = 1; worker < threads; ++worker) {
    workers_.emplace_back([this, worker] { Serve(worker); });
  }
}

ThreadPool::~ThreadPool() {
  task_ = nullptr;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, Task task) {
  const ScopedDefaultFloatMode float_mode;
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = &task;
  count_ = count;
  next_ = 0;
  busy_ = workers_.size();
  ++generation_;
  generation_.notify_all();
  Drain(0);
  for (uint32_t busy = busy_; busy != 0;) busy = AwaitChange(busy_, busy);
}

void ThreadPool::Serve(int worker) {
  const ScopedDefaultFloatMode float_mode;
  for (uint32_t seen = 0;;) {
    seen = AwaitChange(generation_, seen);
    if (task_ == nullptr) return;
    Drain(worker);
    if (--busy_ == 0) busy_.notify_one();
  }
}

void ThreadPool::Drain(int worker) {
  for (int64_t index = next_++; index < count_; index = next_++) (*task_)(index, worker);
}

}  // namespace assay
