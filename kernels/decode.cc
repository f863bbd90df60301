#include "kernels/decode.h"

#include <cstring>

#include "base/float_mode.h"
#include "kernels/blocks/block_types.h"

namespace assay {
namespace {

template <typename Block>
void DecodeBlocks(const std::byte* blocks, std::span<float> out) {
  constexpr int kSize = Block::kForm.block_size;
  for (size_t b = 0; b < out.size() / kSize; ++b) {
    Block block;  // A copy, because a file promises no alignment.
    std::memcpy(&block, blocks + b * sizeof(Block), sizeof(Block));
    // Unrolled, every shift and offset is a constant and the runs vectorize.
#pragma GCC unroll 256
    for (int i = 0; i < kSize; ++i) out[b * kSize + i] = Weight(block, i);
  }
}

}  // namespace

void Decode(TensorType type, const std::byte* blocks, std::span<float> out) {
  const ScopedDefaultFloatMode float_mode;
  WeightBlocks::Visit(type,
                      [&](auto tag) { DecodeBlocks<typename decltype(tag)::Block>(blocks, out); });
}

}  // namespace assay
