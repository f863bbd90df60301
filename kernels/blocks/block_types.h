// The table of types that the kernels decode and run.
#pragma once

#include "gguf/tensor_type.h"
#include "kernels/blocks/floats.h"
#include "kernels/blocks/small_blocks.h"
#include "kernels/blocks/super_blocks.h"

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

  static constexpr TensorType kTypes[] = {Blocks::kType...};
};

using WeightBlocks =
    BlockList<BlockF32, BlockF16, BlockBF16, BlockQ4_0, BlockQ4_1, BlockQ5_0, BlockQ5_1, BlockQ8_0,
              BlockQ2_K, BlockQ3_K, BlockQ4_K, BlockQ5_K, BlockQ6_K>;

inline bool CanDecode(TensorType type) {
  return WeightBlocks::Visit(type, [](auto /*tag*/) {});
}

// The type must be one that CanDecode().
inline Form FormOf(TensorType type) {
  Form form{};
  WeightBlocks::Visit(type, [&](auto tag) { form = decltype(tag)::Block::kForm; });
  return form;
}

}  // namespace assay
