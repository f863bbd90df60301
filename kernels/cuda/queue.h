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
  static constexpr int kMailboxFloats = 1 << 17;

  Queue();
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  cudaStream_t stream() const { return stream_; }
  int multiprocessors() const { return multiprocessors_; }
  size_t shared_limit() const { return shared_limit_; }
  // Whether the GPU runs code for sm_90a.
  bool has_warp_groups() const { return has_warp_groups_; }
  // Whether it runs code for Hopper or later, in which kernels can also overlap.
  bool has_bulk_copies() const { return has_bulk_copies_; }

  cudaError_t error() const { return error_; }
  void Check(cudaError_t error) { error_ = error_ == cudaSuccess ? error : error_; }

  // Makes the queue's GPU the current one.
  void Select() { Check(cudaSetDevice(gpu_)); }

  // For the kernels of one operation.
  enum Bank { kFirstBank, kSecondBank };
  std::byte* Scratch(size_t bytes, Bank bank = kFirstBank);

  // Zero before and after every kernel.
  uint32_t* counters() const { return counters_; }
  // One of two, for the blocks of a chain.
  float* mailbox(int side) const { return mailboxes_ + ptrdiff_t{side} * kMailboxFloats; }

  // Keeps the next kernel from starting early, for one that has written weights.
  void Fence() { fenced_ = true; }

  enum Needs {
    kUsual,
    kAllAtOnce,  // Its blocks wait for one another.
    // Kernels share a multiprocessor only if they split its L1 cache and shared memory alike, so
    // the others all take the most shared memory.
    kLargeCache,
  };

  // The kernel may start before the last one ends, so it must call AwaitEarlierKernels() before it
  // touches anything but weights.
  template <typename Arguments>
  void Launch(void (*kernel)(Arguments), dim3 grid, int threads, size_t shared_bytes,
              Arguments arguments, Needs needs = kUsual) {
    LaunchAny(reinterpret_cast<const void*>(kernel), grid, threads, shared_bytes, &arguments,
              needs);
  }

 private:
  void Prepare(const void* kernel, Needs needs);
  void LaunchAny(const void* kernel, dim3 grid, int threads, size_t shared_bytes, void* arguments,
                 Needs needs);

  cudaError_t error_ = cudaSuccess;
  int gpu_ = 0;
  cudaStream_t stream_ = nullptr;
  int multiprocessors_ = 1;
  int shared_limit_ = 0;
  bool has_warp_groups_ = false;
  bool has_bulk_copies_ = false;
  bool fenced_ = false;
  std::unordered_set<const void*> prepared_;
  uint32_t* counters_ = nullptr;
  float* mailboxes_ = nullptr;
  std::vector<void*> scratch_;  // Outgrown ones stay, because recorded graphs point into them.
  std::span<std::byte> banks_[2];
};

}  // namespace assay::cuda
