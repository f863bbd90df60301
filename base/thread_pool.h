#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace assay {

// The cores that this process may run on: at least one.
int UsableCores();

// Runs loops in parallel, in the default floating-point mode. Workers spin briefly between loops,
// because a decoded token is hundreds of loops of a few microseconds each.
class ThreadPool {
 public:
  // `worker` is below size(), and no two tasks run with the same one at once.
  using Task = absl::FunctionRef<void(int64_t index, int worker)>;

  static constexpr int kMaxThreads = 1024;

  // The calling thread counts as one. Zero or fewer means one per usable core.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Hands out the indices below `count` in rising order and waits for all. Not reentrant.
  void ParallelFor(int64_t count, Task task);

 private:
  void Serve(int worker);
  void Drain(int worker);

  std::vector<std::thread> workers_;
  // Idle workers watch this cache line, and one move of the next brings a worker all of a loop.
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> ending_ = false;
  alignas(64) std::atomic<uint32_t> members_ = 0;
  std::atomic<int64_t> next_ = 0;
  int64_t count_ = 0;
  const Task* task_ = nullptr;
};

}  // namespace assay
