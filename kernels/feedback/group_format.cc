#include "kernels/feedback/group_format.h"

#include <algorithm>

#include "gguf/mix_tensors.h"
#include "kernels/encode/mix_fit.h"
#include "kernels/feedback/row_tile.h"

namespace assay {

std::optional<GroupFormat> GroupFormatOf(TensorType type, Effort effort,
                                         const MixCodebooks& codebooks) {
  GroupFormat format = {type};
  const bool known = GroupedBlocks::Visit(type, [&](auto tag) {
    using Block = typename decltype(tag)::Block;
    constexpr Form kForm = Block::kForm;
    format.group_size = kForm.sub_size;
    format.block_size = kForm.mixed ? kForm.sub_size : kForm.block_size;
    format.has_min = kForm.has_min;
    format.limits = LimitsOf<Block>();
    if (kForm.codebook.empty()) return;
    format.table_size = 1 << kForm.level_bits;
    for (int level = 0; level < format.table_size; ++level)
      format.tables[0][level] = format.tables[1][level] = static_cast<float>(kForm.codebook[level]);
  });
  if (!known) return std::nullopt;
  // Measuring the inputs takes far longer than these trials, so there are more of them.
  format.search = SearchFor(type, effort == Effort::kFast ? Effort::kBalanced : Effort::kThorough,
                            /*weighted=*/true);
  if (IsMix(type)) {
    const MixValues mix = MixValuesOf(codebooks);
    format.table_size = MixLevelCount(type);
    format.byte_unit = 1 / mix.per_unit;
    format.search.free_trials *= 2;
    for (int table = 0; table < 2; ++table)
      std::copy_n(mix.values[table], format.table_size, format.tables[table]);
  }
  return format;
}

}  // namespace assay
