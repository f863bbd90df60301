#include "kernels/decode.h"

#include <algorithm>
#include <cstring>

#include "base/float_mode.h"
#include "kernels/blocks/block_types.h"
#include "kernels/math/narrow.h"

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
bool HasFiniteScales(const Block& block) {
  constexpr Form kForm = Block::kForm;
  if constexpr (Block::kType == TensorType::kQ8_K) {
    return IsFinite(block.d);
  } else if constexpr (kForm.family == Family::kFloat) {
    return true;
  } else {
    // NVFP4 alone has several, and none of its codes is infinite.
    bool finite = IsFinite(DecodeD<Block>(StoredD(block, 0)));
    if constexpr (requires { block.min; }) finite &= IsFinite(HalfToFloat(block.min));
    if constexpr (requires { block.dmin; }) finite &= IsFinite(HalfToFloat(block.dmin));
    return finite;
  }
}

template <typename Block>
bool BlockScalesAreFinite(std::span<const std::byte> blocks) {
  bool finite = true;
  for (size_t at = 0; at < blocks.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, &blocks[at], sizeof(Block));
    finite &= HasFiniteScales(block);
  }
  return finite;
}

}  // namespace

void Decode(TensorType type, const std::byte* blocks, std::span<float> out) {
  const ScopedDefaultFloatMode float_mode;
  DecodedBlocks::Visit(type,
                       [&](auto tag) { DecodeBlocks<typename decltype(tag)::Block>(blocks, out); });
}

bool ScalesAreFinite(TensorType type, std::span<const std::byte> blocks) {
  bool finite = true;
  DecodedBlocks::Visit(type, [&](auto tag) {
    finite = BlockScalesAreFinite<typename decltype(tag)::Block>(blocks);
  });
  return finite;
}

}  // namespace assay
