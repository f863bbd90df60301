#include "kernels/decode.h"

#include <algorithm>
#include <cstring>

#include "base/float_mode.h"
#include "kernels/blocks/block_types.h"

namespace assay {
namespace {

template <typename Block>
void DecodeBlocks(const std::byte* blocks, std::span<float> out) {
  constexpr int kSize = Block::kForm.block_size;
  constexpr int kRun = std::min(kSize, 16);
  for (size_t b = 0; b < out.size() / kSize; ++b) {
    Block block;  // A copy, because a file promises no alignment.
    std::memcpy(&block, blocks + b * sizeof(Block), sizeof(Block));
    // With the runs unrolled, each has constant shifts and scales, and vectorizes.
#pragma GCC unroll 16
    for (int run = 0; run < kSize; run += kRun) {
#pragma GCC unroll 1
      for (int i = run; i < run + kRun; ++i) out[b * kSize + i] = Weight(block, i);
    }
  }
}

template <typename Block>
bool BlockScalesAreFinite(std::span<const std::byte> blocks) {
  const auto finite_at = [&](size_t offset) {
    for (; offset < blocks.size(); offset += sizeof(Block)) {
      uint16_t half = 0;
      std::memcpy(&half, &blocks[offset], sizeof(half));
      if ((half & 0x7c00) == 0x7c00) return false;
    }
    return true;
  };
  if constexpr (Block::kForm.family == Family::kFloat) {
    return true;
  } else {
    // A second scale, where there is one, follows the first.
    constexpr size_t kFirst = offsetof(Block, d);
    return finite_at(kFirst) && (!Block::kForm.has_min || finite_at(kFirst + sizeof(uint16_t)));
  }
}

}  // namespace

void Decode(TensorType type, const std::byte* blocks, std::span<float> out) {
  const ScopedDefaultFloatMode float_mode;
  WeightBlocks::Visit(type,
                      [&](auto tag) { DecodeBlocks<typename decltype(tag)::Block>(blocks, out); });
}

bool ScalesAreFinite(TensorType type, std::span<const std::byte> blocks) {
  bool finite = true;
  WeightBlocks::Visit(type, [&](auto tag) {
    finite = BlockScalesAreFinite<typename decltype(tag)::Block>(blocks);
  });
  return finite;
}

}  // namespace assay
