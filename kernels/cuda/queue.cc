#include "kernels/cuda/queue.h"

#include <bit>

#include "kernels/cuda/code_probe.h"

namespace assay::cuda {

Queue::Queue() {
  Check(cudaGetDevice(&gpu_));
  Check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu_));
  Check(cudaDeviceGetAttribute(&shared_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu_));
  Check(ProbeForWarpGroups(has_warp_groups_));
  int version = 0;
  int machine = 0;
  Check(ProbeForVersions(version, machine));
  // Code for an older GPU lacks the wait that makes overlap safe, even when a newer one runs it.
  has_bulk_copies_ = version >= 90;
  constexpr size_t kCounterBytes = kCounters * sizeof(uint32_t);
  Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  Check(cudaMalloc(reinterpret_cast<void**>(&counters_), kCounterBytes));
  Check(cudaMalloc(reinterpret_cast<void**>(&mailboxes_), sizeof(float) * 2 * kMailboxFloats));
  Check(cudaMemsetAsync(counters_, 0, kCounterBytes, stream_));
}

Queue::~Queue() {
  for (void* scratch : scratch_) cudaFree(scratch);
  cudaFree(counters_);
  cudaFree(mailboxes_);
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

std::byte* Queue::Scratch(size_t bytes, Bank bank) {
  if (bytes > banks_[bank].size()) {
    Check(cudaMalloc(&scratch_.emplace_back(), std::bit_ceil(bytes)));
    banks_[bank] = {static_cast<std::byte*>(scratch_.back()), std::bit_ceil(bytes)};
  }
  return banks_[bank].data();
}

void Queue::Prepare(const void* kernel, Needs needs) {
  cudaFuncAttributes attributes{};
  Check(cudaFuncGetAttributes(&attributes, kernel));
  Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_limit_ - static_cast<int>(attributes.sharedSizeBytes)));
  const int shared_percent = needs == kLargeCache || !has_bulk_copies_ ? 55 : 100;
  Check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, shared_percent));
}

void Queue::LaunchAny(const void* kernel, dim3 grid, int threads, size_t shared_bytes,
                      void* arguments, Needs needs) {
  if (prepared_.insert(kernel).second) Prepare(kernel, needs);
  if (error_ != cudaSuccess) return;
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {grid, dim3(threads), shared_bytes, stream_, attributes, 0};
  if (has_bulk_copies_ && !fenced_) {
    cudaLaunchAttribute& overlap = attributes[config.numAttrs++];
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
  }
  if (needs == kAllAtOnce) {
    cudaLaunchAttribute& together = attributes[config.numAttrs++];
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
  }
  fenced_ = false;
  Check(cudaLaunchKernelExC(&config, kernel, &arguments));
}

}  // namespace assay::cuda
