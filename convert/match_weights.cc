#include "convert/match_weights.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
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
    ASSAY_RETURN_IF_ERROR(a.Read(done, from_a));
    ASSAY_RETURN_IF_ERROR(b.Read(done, from_b));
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

std::string Respell(const Blueprint& blueprint, absl::string_view stored_name) {
  std::string name = absl::StrCat(".", absl::StripPrefix(stored_name, blueprint.prefix), ".");
  for (const Renaming& renaming : blueprint.renamings) absl::StrReplaceAll({renaming}, &name);
  return name.substr(1, name.size() - 2);
}

bool IsLeftOut(const Blueprint& blueprint, const std::string& name) {
  return std::ranges::any_of(blueprint.buffers,
                             [&](const auto& end) { return name.ends_with(end); }) ||
         std::ranges::any_of(blueprint.dropped,
                             [&](const auto& start) { return name.starts_with(start); });
}

class Matcher {
 public:
  explicit Matcher(const Blueprint& blueprint) : blueprint_(blueprint) {}

  absl::Status Load(const StoredTensors& stored) {
    for (const auto& [stored_name, tensor] : stored) {
      std::string name = Respell(blueprint_, stored_name);
      if (IsLeftOut(blueprint_, name)) continue;
      if (!tensors_.emplace(std::move(name), tensor).second) unmapped_.push_back(stored_name);
    }
    return blueprint_.tied ? MergeTiedMatrices(blueprint_, tensors_) : absl::OkStatus();
  }

  void Match(const TensorRule& rule) {
    if (blueprint_.tied && rule.name == Blueprint::kOutput &&
        !tensors_.contains(rule.stored_name)) {
      return;
    }
    StoredRows::Expected expected = {rule.shape, blueprint_.fp8_block, rule.layout.index_limit};
    if (!rule.layout.transposed) std::ranges::reverse(expected.shape);
    const bool stacked = rule.shape.size() == 3;
    const bool fused = stacked && tensors_.contains(rule.fused.stored_name);
    std::vector<std::string> names;
    if (fused) {
      expected.shape[1] *= rule.fused.shares;
      names = {rule.fused.stored_name};
    } else if (stacked) {
      expected.shape.erase(expected.shape.begin());
      for (int64_t expert = 0; expert < rule.shape[2]; ++expert) {
        names.push_back(absl::StrReplaceAll(rule.stored_name,
                                            {{TensorRule::kEachExpert, absl::StrCat(expert)}}));
      }
    } else {
      names = {rule.stored_name};
    }
    std::vector<StoredRows> parts = TakeParts(names, expected);
    if (parts.size() < names.size()) return;
    if (auto weight = Weight::Create(rule, std::move(parts), fused); weight.ok()) {
      weights_.push_back(*std::move(weight));
    } else {
      NoteUnfit(names[0], weight.status());
    }
  }

  absl::StatusOr<std::vector<Weight>> Finish() {
    for (const auto& entry : tensors_) {
      if (!taken_.contains(entry.first)) unmapped_.push_back(entry.first);
    }
    std::vector<std::string> lists;
    AddList("missing tensors", std::move(missing_), lists);
    AddList(absl::StrCat("tensors that ", blueprint_.architecture, " has no place for"),
            std::move(unmapped_), lists);
    AddList("unusable tensors", std::move(unfit_), lists);
    if (!lists.empty()) return InvalidInput("%s", absl::StrJoin(lists, "; "));
    return std::move(weights_);
  }

 private:
  std::optional<StoredTensor> Take(const std::string& name) {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) return std::nullopt;
    taken_.insert(found->first);
    return found->second;
  }

  // Transformers has the first name for them, and DeepSeek V4 the second.
  std::optional<StoredTensor> TakeScales(const std::string& name) {
    if (std::optional<StoredTensor> scales = Take(name + "_scale_inv")) return scales;
    return Take(absl::StrCat(absl::StripSuffix(name, ".weight"), ".scale"));
  }

  // Notes only the first part that fails, since all of a stack's usually do.
  std::vector<StoredRows> TakeParts(const std::vector<std::string>& names,
                                    const StoredRows::Expected& expected) {
    std::vector<StoredRows> parts;
    bool failed = false;
    for (const std::string& name : names) {
      std::optional<StoredTensor> values = Take(name);
      std::optional<StoredTensor> scales = TakeScales(name);
      if (failed) continue;
      failed = true;
      if (!values) {
        missing_.push_back(name);
      } else if (auto part = StoredRows::Create(*std::move(values), std::move(scales), expected);
                 part.ok()) {
        parts.push_back(*std::move(part));
        failed = false;
      } else {
        NoteUnfit(name, part.status());
      }
    }
    return parts;
  }

  void NoteUnfit(const std::string& name, const absl::Status& status) {
    unfit_.push_back(absl::StrCat(name, " (", status.message(), ")"));
  }

  const Blueprint& blueprint_;
  StoredTensors tensors_;
  absl::flat_hash_set<absl::string_view> taken_;  // Views of the keys of tensors_.
  std::vector<Weight> weights_;
  std::vector<std::string> missing_;
  std::vector<std::string> unmapped_;
  std::vector<std::string> unfit_;
};

}  // namespace

absl::StatusOr<std::vector<Weight>> MatchWeights(const Blueprint& blueprint,
                                                 const StoredTensors& stored) {
  Matcher matcher(blueprint);
  ASSAY_RETURN_IF_ERROR(matcher.Load(stored));
  for (const TensorRule& rule : blueprint.tensors) matcher.Match(rule);
  return matcher.Finish();
}

}  // namespace assay
