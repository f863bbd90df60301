#include <cuda_runtime.h>

#include "kernels/cuda/read_probe.h"

namespace assay::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kLoads = 8;

__device__ unsigned sink;

__global__ void __launch_bounds__(kThreads) ReadKernel(const uint4* __restrict__ memory) {
  const uint4* own = memory + size_t{blockIdx.x} * kLoads * kThreads + threadIdx.x;
  unsigned seen = 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const uint4 words = own[i * kThreads];
    seen |= words.x | words.y | words.z | words.w;
  }
  // The memory holds zeros, but the compiler cannot know that, and so keeps the loads.
  if (seen != 0) sink = seen;
}

}  // namespace

const char* ReadThrough(const std::byte* memory, size_t bytes, int passes) {
  const auto blocks = static_cast<unsigned>(bytes / (sizeof(uint4) * kLoads * kThreads));
  for (int pass = 0; pass < passes; ++pass) {
    ReadKernel<<<blocks, kThreads>>>(reinterpret_cast<const uint4*>(memory));
  }
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace assay::cuda
