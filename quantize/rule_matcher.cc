#include "quantize/rule_matcher.h"

#include "base/status.h"

namespace assay {

absl::Status RuleMatcher::CheckLayers() const {
  const absl::Status status = CheckLayerRanges(rule_.layers, layers_);
  return status.ok() ? status : Error(status.message());
}

absl::Status RuleMatcher::Apply(const SurveyedTensor& tensor, TensorType stored,
                                std::optional<TypeChoice>& choice) {
  if ((choice && matched_) || (rule_.roles & tensor.roles) == 0 ||
      !InLayerRanges(rule_.layers, layers_, tensor.layer)) {
    return absl::OkStatus();
  }
  if (rule_.pattern) {
    const absl::StatusOr<bool> matches = rule_.pattern->Matches(tensor.name);
    if (!matches.ok()) return Error(absl::StrCat("is too slow: ", matches.status().message()));
    if (!*matches) return absl::OkStatus();
  }
  matched_ = true;
  if (!choice) {
    choice = {rule_.type.value_or(stored), rule_.origin};
    won_ = true;
  }
  return absl::OkStatus();
}

absl::Status RuleMatcher::CheckUsed(std::vector<std::string>& warnings) const {
  if (won_ || rule_.duty == RecipeRule::Duty::kSilent) return absl::OkStatus();
  absl::Status fault =
      Error(matched_ ? "has no effect: earlier rules take all the tensors that it matches"
                     : "matches no tensor that can be quantized");
  using enum RecipeRule::Duty;
  if (rule_.duty == kWin || (rule_.duty == kMatch && !matched_)) return fault;
  warnings.emplace_back(fault.message());
  return absl::OkStatus();
}

absl::Status RuleMatcher::Error(absl::string_view text) const {
  return InvalidInput("%s %s", rule_.origin, text);
}

}  // namespace assay
