#pragma once

#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// Called by a whole block.
template <int kBytes, int kThreads>
ASSAY_DEVICE void StartBlockCopy(void* shared, const void* global) {
  constexpr int kChunks = kBytes / sizeof(uint4);
  static_assert(kBytes % sizeof(uint4) == 0);
#pragma unroll
  for (int first = 0; first < kChunks; first += kThreads) {
    const int chunk = first + threadIdx.x;
    if (first + kThreads <= kChunks || chunk < kChunks) {
      StartCopy(static_cast<uint4*>(shared) + chunk, static_cast<const uint4*>(global) + chunk);
    }
  }
}

constexpr int kRingStages = 3;

// Streams numbered pieces through shared memory, two ahead of their use. `fill(index, stage)`
// starts the copies of a piece, or does nothing past the last one.
template <int kPieceBytes, typename Fill>
class Ring {
 public:
  ASSAY_DEVICE Ring(std::byte* stages, Fill fill) : stages_(stages), fill_(fill) {
    for (int stage = 0; stage < kRingStages - 1; ++stage) Request(stage);
  }

  // Called by a whole block, which thereby gives up the piece before.
  ASSAY_DEVICE const std::byte* Next() {
    AwaitCopies<kRingStages - 2>();
    __syncthreads();
    Request(free_stage_);
    free_stage_ = free_stage_ + 1 == kRingStages ? 0 : free_stage_ + 1;
    return stages_ + free_stage_ * kPieceBytes;
  }

 private:
  ASSAY_DEVICE void Request(int stage) {
    fill_(requested_++, stages_ + stage * kPieceBytes);
    CommitCopies();
  }

  std::byte* stages_;
  Fill fill_;
  int requested_ = 0;
  int free_stage_ = kRingStages - 1;
};

template <int kPieceBytes, typename Fill>
ASSAY_DEVICE Ring<kPieceBytes, Fill> StartRing(std::byte* stages, Fill fill) {
  return {stages, fill};
}

}  // namespace assay::cuda
