#include "kernels/cuda/queue.h"

#include <bit>

#include "kernels/cuda/code_probe.h"

namespace assay::cuda {

Queue::Queue() {
  Check(cudaGetDevice(&gpu_));
  Check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu_));
  Check(cudaDeviceGetAttribute(&shared_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu_));
  Check(ProbeForWarpGroups(has_warp_groups_));
  Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  Check(cudaMalloc(reinterpret_cast<void**>(&counters_), kCounters * sizeof(uint32_t)));
  Check(cudaMemsetAsync(counters_, 0, kCounters * sizeof(uint32_t), stream_));
}

Queue::~Queue() {
  for (void* scratch : scratch_) cudaFree(scratch);
  cudaFree(counters_);
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

std::byte* Queue::Scratch(size_t bytes, Bank bank) {
  if (bytes > banks_[bank].size()) {
    Check(cudaMalloc(&scratch_.emplace_back(), std::bit_ceil(bytes)));
    banks_[bank] = {static_cast<std::byte*>(scratch_.back()), std::bit_ceil(bytes)};
  }
  return banks_[bank].data();
}

void Queue::Prepare(const void* kernel, Split split) {
  cudaFuncAttributes attributes{};
  Check(cudaFuncGetAttributes(&attributes, kernel));
  // Code for an older GPU lacks the wait that makes overlap safe, even when a newer one runs it.
  overlap_ = attributes.ptxVersion >= 90;
  Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_limit_ - static_cast<int>(attributes.sharedSizeBytes)));
  // With room for two matrix-vector blocks, decoding on an H100 is a sixth slower.
  const int shared_percent = split == kAllShared ? 100 : 55;
  Check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, shared_percent));
}

void Queue::LaunchAny(const void* kernel, dim3 grid, int threads, size_t shared_bytes,
                      void* arguments, Split split) {
  settled_ = false;
  if (prepared_.insert(kernel).second) Prepare(kernel, split);
  if (error_ != cudaSuccess) return;
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {grid,    dim3(threads), shared_bytes,
                                     stream_, &overlap,      overlap_ && !fenced_ ? 1U : 0U};
  fenced_ = false;
  Check(cudaLaunchKernelExC(&config, kernel, &arguments));
}

}  // namespace assay::cuda
