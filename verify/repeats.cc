#include "verify/repeats.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace assay {
namespace {

// All in items.
constexpr size_t kShortInput = 4096;
constexpr size_t kSample = 16;
constexpr size_t kLeastSaving = 256;
constexpr size_t kLongestUnit = 1 << 20;

// The distance to the last place with the same sample is a guess at the length of a unit.
template <typename Item, typename CanCut>
std::vector<Stretch> Split(std::span<const Item> items, CanCut can_cut) {
  if (items.size() <= kShortInput) return {{0, items.size()}};
  std::vector<Stretch> stretches;
  absl::flat_hash_map<absl::string_view, size_t> seen;
  size_t covered = 0;
  for (size_t at = 0; at + kSample <= items.size(); ++at) {
    if (!can_cut(items[at])) continue;
    if (seen.size() == kLongestUnit) seen.clear();
    const absl::string_view sample(reinterpret_cast<const char*>(&items[at]),
                                   kSample * sizeof(Item));
    const size_t begin = std::exchange(seen.try_emplace(sample, at).first->second, at);
    if (begin == at) continue;
    const auto rest = items.subspan(at);
    const size_t agreed = std::ranges::mismatch(rest, items.subspan(begin)).in1 - rest.begin();
    const Stretch stretch = {begin, at - begin, 1 + agreed / (at - begin)};
    if ((stretch.count - 1) * stretch.length < kLeastSaving) {
      at += agreed - kSample;
      continue;
    }
    if (begin > covered) stretches.push_back({covered, begin - covered});
    stretches.push_back(stretch);
    covered = begin + stretch.count * stretch.length;
    at = covered - 1;
    seen.clear();
  }
  if (covered < items.size()) stretches.push_back({covered, items.size() - covered});
  return stretches;
}

}  // namespace

std::vector<Stretch> SplitIntoStretches(absl::string_view text) {
  return Split<char>(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::vector<Stretch> SplitIntoStretches(const Tokens& tokens) {
  return Split<int32_t>(tokens, [](int32_t /*token*/) { return true; });
}

}  // namespace assay
