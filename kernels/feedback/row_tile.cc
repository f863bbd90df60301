#include "kernels/feedback/row_tile.h"

#include <type_traits>

#include "kernels/encode/pack.h"

namespace assay {
namespace {

// Zero has no sign, which lanes do not keep alike.
uint16_t HalfOf(float value) { return value == 0 ? 0 : FloatToHalf(value); }

template <typename Block>
void PackBlock(const GroupFormat& format, const RowTile& tile, const int32_t* places, int row,
               Block& out) {
  constexpr Form kForm = Block::kForm;
  constexpr bool kIsSuper = kForm.family == Family::kSuperBlock;
  std::conditional_t<kIsSuper, UnpackedSuperBlock, UnpackedSmallBlock> block = {};
  for (int i = 0; i < kForm.block_size; ++i)
    block.levels[i] = static_cast<int>(tile.levels[places[i]][row]) + kForm.zero;
  for (int g = 0; g < kForm.block_size / kForm.sub_size; ++g) {
    const GroupScales& group = tile.groups[places[g * kForm.sub_size] / kForm.sub_size];
    if constexpr (kForm.mixed) {
      const int byte = HalfOf(group.unit[row] / format.byte_unit / kByteScaleUnit) >> 7;
      block.d |= (byte | (group.table[row] > 0 ? 0x80 : 0)) << (8 * g);
    } else if constexpr (kIsSuper) {
      block.scales[g] = static_cast<int>(group.code[row]) - format.limits.lowest_code;
      block.mins[g] = static_cast<int>(group.min_code[row]);
      block.d = HalfOf(group.unit[row]);
      block.dmin = HalfOf(group.min_unit[row]);
    } else {
      block.d = HalfOf(group.unit[row]);
      block.min = HalfOf(-group.min_unit[row]);
    }
  }
  Pack(block, out);
}

}  // namespace

void PackRows(const GroupFormat& format, const RowTile& tile, std::span<const int32_t> places,
              int rows, std::byte* out) {
  GroupedBlocks::Visit(format.type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    const size_t blocks = places.size() / Block::kForm.block_size;
    for (size_t block = 0; block < blocks; ++block) {
      for (int row = 0; row < rows; ++row) {
        PackBlock(format, tile, &places[block * Block::kForm.block_size], row,
                  reinterpret_cast<Block*>(out)[row * blocks + block]);
      }
    }
  });
}

}  // namespace assay
