#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_set>
#include <vector>

namespace assay::cuda {

// A stream on the current GPU, with the working memory that its kernels share. The first error
// sticks, and stops all later launches.
class Queue {
 public:
  static constexpr int kCounters = 1 << 16;

  Queue();
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  cudaStream_t stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }
  size_t shared_limit() const { return shared_limit_; }
  // Whether the GPU runs code for sm_90a.
  bool has_warp_groups() const { return has_warp_groups_; }

  cudaError_t error() const { return error_; }
  void Check(cudaError_t error) { error_ = error_ == cudaSuccess ? error : error_; }

  // Makes the queue's GPU the current one.
  void Select() { Check(cudaSetDevice(gpu_)); }

  // For the kernels of one operation.
  enum Bank { kFirstBank, kSecondBank };
  std::byte* Scratch(size_t bytes, Bank bank = kFirstBank);

  // Zero before and after every kernel.
  uint32_t* counters() const { return counters_; }

  // Keeps the next kernel from starting early, for one that has written weights.
  void Fence() { fenced_ = true; }

  // Whether all kernels before the last have ended by the time that the next one starts.
  bool settled() const { return settled_; }
  void MarkSettled() { settled_ = true; }

  // Kernels share a multiprocessor only if they split its L1 cache and shared memory alike.
  enum Split { kUsualShared, kAllShared };

  // The kernel may start before the last one ends, so it must call AwaitEarlierKernels() before it
  // touches anything but weights.
  template <typename Arguments>
  void Launch(void (*kernel)(Arguments), dim3 grid, int threads, size_t shared_bytes,
              Arguments arguments, Split split = kUsualShared) {
    LaunchAny(reinterpret_cast<const void*>(kernel), grid, threads, shared_bytes, &arguments,
              split);
  }

 private:
  void Prepare(const void* kernel, Split split);
  void LaunchAny(const void* kernel, dim3 grid, int threads, size_t shared_bytes, void* arguments,
                 Split split);

  cudaError_t error_ = cudaSuccess;
  int gpu_ = 0;
  cudaStream_t stream_ = nullptr;
  int multiprocessors_ = 1;
  int shared_limit_ = 0;
  bool has_warp_groups_ = false;
  bool overlap_ = false;
  bool fenced_ = false;
  bool settled_ = false;
  std::unordered_set<const void*> prepared_;
  uint32_t* counters_ = nullptr;
  std::vector<void*> scratch_;  // Outgrown ones stay, because recorded graphs point into them.
  std::span<std::byte> banks_[2];
};

}  // namespace assay::cuda
