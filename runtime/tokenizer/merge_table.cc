#include "runtime/tokenizer/merge_table.h"

#include <utility>

#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {

absl::StatusOr<MergeTable> MergeTable::Load(const Metadata& metadata,
                                            const Vocabulary& vocabulary) {
  ASSAY_ASSIGN_OR_RETURN(const StringArray* merges, metadata.GetStrings(tokenizer_keys::kMerges));
  absl::flat_hash_map<absl::string_view, int32_t> tokens(vocabulary.size());
  for (int32_t token = 0; token < vocabulary.size(); ++token) {
    tokens[vocabulary.text(token)] = token;
  }
  MergeTable table;
  table.merges_.reserve(merges->size());
  for (uint32_t rank = 0; rank < merges->size(); ++rank) {
    const absl::string_view merge = (*merges)[rank];
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(merge, absl::MaxSplits(' ', 1));
    const auto left = tokens.find(halves.first);
    const auto right = tokens.find(halves.second);
    const auto both = tokens.find(absl::StrCat(halves.first, halves.second));
    if (left == tokens.end() || right == tokens.end() || both == tokens.end()) {
      return InvalidInput("merge %d, \"%s\", does not join two tokens into a third", rank, merge);
    }
    table.merges_.try_emplace(Key(left->second, right->second), Merge{rank, both->second});
  }
  return table;
}

}  // namespace assay
