#include "kernels/cuda/code_probe.h"
#include "kernels/cuda/warp_group.cuh"

namespace assay::cuda {
namespace {

// The bound tells the host which code was loaded.
__global__ void __launch_bounds__(kHasWarpGroups ? kGroupThreads : kWarpLanes) EmptyKernel() {}

}  // namespace

cudaError_t ProbeForCode() {
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, EmptyKernel);
  cudaGetLastError();
  return error;
}

cudaError_t ProbeForWarpGroups(bool& has_warp_groups) {
  cudaFuncAttributes attributes = {};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, EmptyKernel);
  has_warp_groups = attributes.maxThreadsPerBlock == kGroupThreads;
  return error;
}

cudaError_t ProbeForVersions(int& ptx, int& machine) {
  cudaFuncAttributes attributes = {};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, EmptyKernel);
  ptx = attributes.ptxVersion;
  machine = attributes.binaryVersion;
  return error;
}

}  // namespace assay::cuda
