#include "kernels/cuda/code_probe.h"

namespace assay::cuda {
namespace {

__global__ void EmptyKernel() {}

}  // namespace

cudaError_t ProbeForCode() {
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, EmptyKernel);
  cudaGetLastError();
  return error;
}

}  // namespace assay::cuda
