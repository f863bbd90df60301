#pragma once

#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// Eight rows of 64 bytes of a tensor-core operand. A row's four chunks of 16 are stored in the
// order that wgmma calls the 64-byte swizzle, which no way of reading turns into bank conflicts.
class alignas(16) Fragment {
 public:
  ASSAY_DEVICE uint4& Chunk(int row, int chunk) { return chunks_[IndexOf(row, chunk)]; }
  ASSAY_DEVICE int8_t& At(int row, int column) {
    return reinterpret_cast<int8_t*>(&Chunk(row % 8, column % 64 / 16))[column % 16];
  }

  // A quad takes a row, and each of its lanes a chunk.
  ASSAY_DEVICE const uint4& OwnChunk() const { return chunks_[IndexOf(Quad(), QuadLane())]; }

  // The same, but each lane takes a word of every chunk. For shared memory.
  ASSAY_DEVICE uint4 OwnWords() const {
    uint4 words;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(SharedAddress(&chunks_[IndexOf(Lane() % 8, Lane() / 8)]))
                 : "memory");
    return words;
  }

 private:
  static ASSAY_DEVICE int IndexOf(int row, int chunk) { return 4 * row + (chunk ^ row / 2); }

  uint4 chunks_[kWarpLanes];
};

}  // namespace assay::cuda
