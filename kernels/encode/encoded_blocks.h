// The table of types that have an encoder.
#pragma once

#include "gguf/tensor_type.h"
#include "kernels/blocks/block_types.h"

namespace assay {

using EncodedGgmlBlocks =
    BlockList<BlockF32, BlockF16, BlockBF16, BlockQ4_0, BlockQ4_1, BlockQ5_0, BlockQ5_1, BlockQ8_0,
              BlockQ2_K, BlockQ3_K, BlockQ4_K, BlockQ5_K, BlockQ6_K, BlockIQ4_NL, BlockIQ4_XS,
              BlockMXFP4, BlockIQ3_S, BlockIQ3_XXS, BlockIQ2_XXS, BlockIQ2_XS, BlockIQ2_S>;

using EncodedBlocks =
    EncodedGgmlBlocks::With<BlockQ4_0_ROCM, BlockQ4_0_ROCM_FAST, BlockQ6_0_ROCM, BlockQ8_0_ROCM,
                            BlockQ3_0_ROCM, BlockQ3_1_MIX, BlockQ2_1_MIX, BlockQ2_0_ROCM>;

inline bool CanEncode(TensorType type) { return EncodedBlocks::Has(type); }

}  // namespace assay
