#include "kernels/encode/cuda_job.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/tile-inl.h"

namespace assay::cuda {
namespace {

// Few, so that a slab's blocks spread over all the multiprocessors.
constexpr int kThreads = 64;

// A thread is a lane. Its loads are strided, but it uses every byte of each sector, and the bus is
// several times slower than this kernel.
template <typename Block>
__global__ void __launch_bounds__(kThreads) EncodeKernel(EncodeJob job, int* refused) {
  const int64_t block = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t first = block * Block::kForm.block_size;
  if (first >= job.count) return;
  Block* out = reinterpret_cast<Block*>(job.out) + block;
  if (!single_lane::EncodeTile(TileAt(job, first), job.search, out)) *refused = 1;
}

}  // namespace

cudaError_t LaunchJob(const EncodeJob& job, int* refused, cudaStream_t stream) {
  EncodedBlocks::Visit(job.target, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    if constexpr (Block::kForm.family != Family::kFloat) {
      constexpr int kBlockSize = Block::kForm.block_size;
      const auto grid = static_cast<unsigned>(DivideUp(job.count / kBlockSize, kThreads));
      EncodeKernel<Block><<<grid, kThreads, 0, stream>>>(job, refused);
    }
  });
  return cudaGetLastError();
}

}  // namespace assay::cuda
