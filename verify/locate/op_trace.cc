#include "verify/locate/op_trace.h"

#include <algorithm>

namespace assay::locate {

const Step* OpTrace::Find(const StepName& name) const {
  const auto entry = indices_.find(name);
  return entry == indices_.end() ? nullptr : &steps_[entry->second];
}

Step& OpTrace::operator[](const StepName& name) {
  const auto [entry, is_new] = indices_.try_emplace(name, steps_.size());
  if (is_new) steps_.push_back({name});
  return steps_[entry->second];
}

void OpTrace::Truncate(int position) {
  const auto cut = [&](auto& values) { values.resize(std::min<size_t>(values.size(), position)); };
  for (Step& step : steps_) {
    cut(step.hashes);
    cut(step.experts);
  }
  cut(logits);
  cut(likeliest);
}

std::optional<Difference> FirstDifference(const OpTrace& found, const OpTrace& expected) {
  std::optional<Difference> first;
  for (const Step& step : found.steps()) {
    const Step* other = expected.Find(step.name);
    if (other == nullptr) continue;
    const auto [ours, theirs] = std::ranges::mismatch(step.hashes, other->hashes);
    if (ours == step.hashes.end() || theirs == other->hashes.end()) continue;
    const auto position = static_cast<int>(ours - step.hashes.begin());
    if (first && first->position <= position) continue;
    first = {position, step.name};
    if (!step.experts.empty()) first->expert = step.experts[position];
  }
  return first;
}

}  // namespace assay::locate
