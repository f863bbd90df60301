#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "base/float_mode.h"

namespace assay {
namespace {

// Leaves the core to its other hardware thread for a moment.
void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for longer than a decoded token's gaps, and then sleeps. Yielding while it spins keeps a
// pool with more threads than cores moving.
uint32_t AwaitChange(const std::atomic<uint32_t>& value, uint32_t old) {
  constexpr std::chrono::microseconds kSpinTime(200);
  constexpr int kSpinsPerYield = 1 << 8;
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int spin = 0; spin < kSpinsPerYield; ++spin) {
      if (const uint32_t now = value.load(); now != old) return now;
      Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kSpinTime);
  value.wait(old);
  return value.load();
}

// The lowest bit of `members_`; each worker inside the loop adds kMember.
constexpr uint32_t kOpen = 1;
constexpr uint32_t kMember = 2;

}  // namespace

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int threads) {
  threads = std::min(threads > 0 ? threads : UsableCores(), kMaxThreads);
  for (int worker = 1; worker < threads; ++worker) {
    workers_.emplace_back([this, worker] { Serve(worker); });
  }
}

ThreadPool::~ThreadPool() {
  ending_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

// The caller waits only for workers that joined in, so one that has no core delays nothing.
void ThreadPool::ParallelFor(int64_t count, Task task) {
  const ScopedDefaultFloatMode float_mode;
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = &task;
  count_ = count;
  next_.store(0, std::memory_order_relaxed);
  members_ += kOpen;
  ++generation_;
  generation_.notify_all();
  Drain(0);
  for (uint32_t left = members_ -= kOpen; left != 0;) left = AwaitChange(members_, left);
}

void ThreadPool::Serve(int worker) {
  const ScopedDefaultFloatMode float_mode;
  for (uint32_t seen = 0;;) {
    seen = AwaitChange(generation_, seen);
    if (ending_) return;
    if (((members_ += kMember) & kOpen) != 0) Drain(worker);
    if ((members_ -= kMember) == 0) members_.notify_one();
  }
}

void ThreadPool::Drain(int worker) {
  const Task task = *task_;
  const int64_t count = count_;
  for (int64_t index = next_++; index < count; index = next_++) task(index, worker);
}

}  // namespace assay
