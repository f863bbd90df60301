// Encodes a tile: kLanes consecutive blocks of any quantized type.
#if defined(ASSAY_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_TILE_INL_H
#undef ASSAY_TILE_INL_H
#else
#define ASSAY_TILE_INL_H
#endif

#include <cstddef>
#include <type_traits>

#include "kernels/encode/byte_scale-inl.h"
#include "kernels/encode/fp4-inl.h"
#include "kernels/encode/group-inl.h"
#include "kernels/encode/pack.h"
#include "kernels/encode/super_block-inl.h"

ASSAY_LANES_BEGIN

// A small block is one group, whose scale and min are float16.
template <typename Block>
class SmallBlockSearch {
 public:
  using Unpacked = UnpackedSmallBlock;

  ASSAY_LANES_FN bool Run(const TileInput& tile, const Search& search, Unpacked (&out)[kLanes]) {
    constexpr int kScales = offsetof(Unpacked, d) / 4;
    if (!group_.Load(tile, 0, search.emphasis)) return false;
    const Fit fit = group_.FitFreely(search);
    // A tiny scale is nudged away from zero: rounding it down would cut off the largest weights.
    const Floats nudge = IfLess(fit.grid.scale, 0.0F, -kSubnormalNudge, kSubnormalNudge);
    const Floats scale = fit.grid.scale + IfLess(Abs(fit.grid.scale), 0x1p-19F, nudge, 0.0F);
    Grid grid = {RoundToHalf(scale), 0.0F};
    if constexpr (Group<Block>::kHasMin) {
      grid.min = RoundToHalf(group_.BestMin(fit.assignment, grid.scale));
    }
    Words words[kScales + 1];
    group_.StoreLevels(grid, words);
    words[kScales] = HalfBits(grid.scale) + ShiftLeft(HalfBits(0.0F - grid.min), 16);
    StoreLanes(words, out);
    return true;
  }

 private:
  Group<Block> group_;
};

// False if Block cannot hold one of the weights.
template <typename Block>
ASSAY_LANES_FN bool EncodeTile(const TileInput& tile, const Search& search, Block* out) {
  using SmallSearch = std::conditional_t<
      Block::kType == TensorType::kMXFP4, Fp4Search,
      std::conditional_t<ByteScaleBlock<Block>, ByteScaleSearch<Block>, SmallBlockSearch<Block>>>;
  using BlockSearch = std::conditional_t<Block::kForm.family == Family::kSuperBlock,
                                         SuperBlockSearch<Block>, SmallSearch>;
  BlockSearch block_search;
  typename BlockSearch::Unpacked unpacked[kLanes];
  if (!block_search.Run(tile, search, unpacked)) return false;
  for (int lane = 0; lane < kLanes; ++lane) Pack(unpacked[lane], out[lane]);
  return true;
}

ASSAY_LANES_END

#endif
