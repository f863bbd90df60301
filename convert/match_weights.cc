#include "convert/match_weights.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace assay {
namespace {

constexpr size_t kMaxListed = 40;

void AddList(absl::string_view title, std::vector<std::string> items,
             std::vector<std::string>& lists) {
  const size_t count = items.size();
  if (count == 0) return;
  if (count > kMaxListed) {
    items.resize(kMaxListed);
    items.push_back(absl::StrCat("and ", count - kMaxListed, " more"));
  }
  lists.push_back(absl::StrCat(title, ": ", absl::StrJoin(items, ", ")));
}

absl::StatusOr<bool> HaveSameBytes(const StoredTensor& a, const StoredTensor& b) {
  if (a.dtype != b.dtype || a.shape != b.shape || a.bytes != b.bytes) return false;
  constexpr int64_t kChunk = 1 << 18;
  std::vector<std::byte> from_a;
  std::vector<std::byte> from_b;
  for (int64_t done = 0; done < a.bytes; done += kChunk) {
    from_a.resize(std::min(kChunk, a.bytes - done));
    from_b.resize(from_a.size());
    ASSAY_RETURN_IF_ERROR(a.file->ReadAt(a.offset + done, from_a));
    ASSAY_RETURN_IF_ERROR(b.file->ReadAt(b.offset + done, from_b));
    if (std::memcmp(from_a.data(), from_b.data(), from_a.size()) != 0) return false;
  }
  return true;
}

// A tied matrix may be stored under either name or both, and keeps only the embedding's. Two that
// differ both stay, as in transformers.
absl::Status MergeTiedMatrices(const Blueprint& blueprint, StoredTensors& stored) {
  const auto stored_name = [&](absl::string_view name) {
    return std::ranges::find(blueprint.tensors, name, &TensorRule::name)->stored_name;
  };
  const auto output = stored.find(stored_name(Blueprint::kOutput));
  if (output == stored.end()) return absl::OkStatus();
  const auto [embedding, moved] =
      stored.emplace(stored_name(Blueprint::kEmbedding), output->second);
  bool same = moved;
  if (!moved) {
    ASSAY_ASSIGN_OR_RETURN(same, HaveSameBytes(embedding->second, output->second));
  }
  if (same) stored.erase(output);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Weight>> MatchWeights(const Blueprint& blueprint,
                                                 const StoredTensors& stored) {
  std::vector<std::string> missing;
  std::vector<std::string> unmapped;
  std::vector<std::string> unfit;
  StoredTensors left;
  for (const auto& entry : stored) {
    const std::string& name = entry.first;
    const auto ends_name = [&](const std::string& ending) { return absl::EndsWith(name, ending); };
    if (std::ranges::any_of(blueprint.buffers, ends_name)) continue;
    if (!left.emplace(absl::StripPrefix(name, blueprint.prefix), entry.second).second) {
      unmapped.push_back(name);
    }
  }
  if (blueprint.tied) ASSAY_RETURN_IF_ERROR(MergeTiedMatrices(blueprint, left));

  std::vector<Weight> weights;
  for (const TensorRule& rule : blueprint.tensors) {
    auto found = left.extract(rule.stored_name);
    if (found.empty()) {
      if (!blueprint.tied || rule.name != Blueprint::kOutput) missing.push_back(rule.stored_name);
    } else if (auto weight = Weight::Create(rule, std::move(found.mapped())); weight.ok()) {
      weights.push_back(*std::move(weight));
    } else {
      unfit.push_back(absl::StrCat(rule.stored_name, " (", weight.status().message(), ")"));
    }
  }
  for (const auto& entry : left) unmapped.push_back(entry.first);

  std::vector<std::string> lists;
  AddList("missing tensors", std::move(missing), lists);
  AddList(absl::StrCat("tensors that ", blueprint.architecture, " has no place for"),
          std::move(unmapped), lists);
  AddList("unusable tensors", std::move(unfit), lists);
  if (!lists.empty()) return InvalidInput("%s", absl::StrJoin(lists, "; "));
  return weights;
}

}  // namespace assay
