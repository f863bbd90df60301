// The tables of types that the kernels run and decode.
#pragma once

#include "gguf/tensor_type.h"
#include "kernels/blocks/codebook_blocks.h"
#include "kernels/blocks/floats.h"
#include "kernels/blocks/grid_blocks.h"
#include "kernels/blocks/other_blocks.h"
#include "kernels/blocks/rocm_blocks.h"
#include "kernels/blocks/small_blocks.h"
#include "kernels/blocks/super_blocks.h"
#include "kernels/blocks/ternary_blocks.h"

namespace assay {

template <typename T>
struct BlockTag {
  using Block = T;
};

template <typename... Blocks>
struct BlockList {
  // Calls visit(BlockTag<Block>{}) for the block of `type`; false if the list has none.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
  template <typename Visitor>
  static ASSAY_PORTABLE bool Visit(TensorType type, Visitor&& visit) {
    return ((type == Blocks::kType && (visit(BlockTag<Blocks>{}), true)) || ...);
  }

  static constexpr bool Has(TensorType type) { return ((type == Blocks::kType) || ...); }

  static constexpr TensorType kTypes[] = {Blocks::kType...};

  template <typename... More>
  using With = BlockList<Blocks..., More...>;
};

using WeightBlocks =
    BlockList<BlockF32, BlockF16, BlockBF16, BlockQ4_0, BlockQ4_1, BlockQ5_0, BlockQ5_1, BlockQ8_0,
              BlockQ2_K, BlockQ3_K, BlockQ4_K, BlockQ5_K, BlockQ6_K, BlockIQ4_NL, BlockIQ4_XS,
              BlockMXFP4, BlockNVFP4, BlockIQ3_S, BlockIQ3_XXS, BlockIQ2_S, BlockIQ2_XS,
              BlockIQ2_XXS, BlockIQ1_M, BlockIQ1_S, BlockTQ1_0, BlockTQ2_0, BlockQ1_0, BlockQ2_0,
              BlockQ4_0_ROCM, BlockQ4_0_ROCM_FAST, BlockQ6_0_ROCM, BlockQ8_0_ROCM, BlockQ3_0_ROCM,
              BlockQ2_0_ROCM, BlockQ2_0_ROCM_PLAIN, BlockQ2_0_ROCM_AFFINE>;

// These need their tensor's codebooks, and so are only multiplied.
using MixBlocks = BlockList<BlockQ3_1_MIX, BlockQ2_1_MIX>;
using ProductBlocks = WeightBlocks::With<BlockQ3_1_MIX, BlockQ2_1_MIX>;

using DecodedBlocks =
    WeightBlocks::With<BlockQ8_1, BlockQ8_K, NumberBlock<TensorType::kF64, double>,
                       NumberBlock<TensorType::kI8, int8_t>, NumberBlock<TensorType::kI16, int16_t>,
                       NumberBlock<TensorType::kI32, int32_t>,
                       NumberBlock<TensorType::kI64, int64_t>>;

inline bool CanRun(TensorType type) { return WeightBlocks::Has(type); }
inline bool CanDecode(TensorType type) { return DecodedBlocks::Has(type); }

// The type must be in one of the tables.
inline Form FormOf(TensorType type) {
  Form form{};
  const auto take = [&](auto tag) { form = decltype(tag)::Block::kForm; };
  if (!DecodedBlocks::Visit(type, take)) MixBlocks::Visit(type, take);
  return form;
}

}  // namespace assay
