#include "quantize/planner.h"

#include <algorithm>
#include <map>

#include "base/status.h"
#include "quantize/output_importances.h"
#include "quantize/survey.h"

namespace assay {
namespace {

// For rows that 256 does not divide: a type of 32-weight blocks with no more error.
TensorType SmallBlockFallback(TensorType type) {
  switch (type) {
    case TensorType::kQ2_K:
    case TensorType::kQ3_K:
      return TensorType::kQ4_0;
    case TensorType::kQ4_K:
      return TensorType::kQ5_0;
    case TensorType::kQ5_K:
      return TensorType::kQ5_1;
    case TensorType::kQ6_K:
      return TensorType::kQ8_0;
    default:
      return type;
  }
}

TensorType FitToRows(TensorType wanted, int64_t columns) {
  for (const TensorType type : {wanted, SmallBlockFallback(wanted)}) {
    if (columns % FindType(type)->block_size == 0) return type;
  }
  return TensorType::kF16;
}

bool IsQuantized(TensorType type) {
  const TypeInfo* info = FindType(type);
  return info != nullptr && info->block_size > 1;
}

// Applies one rule of a recipe to a model, and remembers whether it was of any use.
class RuleMatcher {
 public:
  RuleMatcher(const RecipeRule& rule, int64_t layers) : rule_(rule), layers_(layers) {}

  absl::Status CheckLayers() const {
    const absl::Status status = CheckLayerRanges(rule_.layers, layers_);
    return status.ok() ? status : Error(status.message());
  }

  // Sets `choice`, unless an earlier rule has.
  absl::Status Apply(const std::string& name, const SurveyedTensor& tensor,
                     std::optional<TypeChoice>& choice) {
    if ((choice && matched_) || (rule_.roles & tensor.roles) == 0 || !HasLayer(tensor.layer)) {
      return absl::OkStatus();
    }
    if (rule_.pattern) {
      const absl::StatusOr<bool> matches = rule_.pattern->Matches(name);
      if (!matches.ok()) return Error(absl::StrCat("is too slow: ", matches.status().message()));
      if (!*matches) return absl::OkStatus();
    }
    matched_ = true;
    if (!choice) {
      choice = {rule_.type, absl::StrCat("recipe line ", rule_.line)};
      won_ = true;
    }
    return absl::OkStatus();
  }

  absl::Status CheckUsed() const {
    if (won_) return absl::OkStatus();
    return Error(matched_ ? "has no effect: earlier rules take all the tensors that it matches"
                          : "matches no tensor that can be quantized");
  }

 private:
  bool HasLayer(std::optional<int> layer) const {
    return InLayerRanges(rule_.layers, layers_, layer);
  }

  absl::Status Error(absl::string_view text) const {
    return InvalidInput("the rule on line %d of the recipe %s", rule_.line, text);
  }

  const RecipeRule& rule_;
  int64_t layers_;
  bool matched_ = false;
  bool won_ = false;
};

// For a recipe without a preset: the first preset whose base type holds the most weights.
const Preset* NearestPreset(const ModelSource& source, const Plan& plan) {
  std::map<TensorType, int64_t> weights;
  for (const PlannedTensor& tensor : plan.tensors) {
    weights[tensor.type] += source.tensors()[tensor.source].elements();
  }
  return &*std::max_element(
      Presets().begin(), Presets().end(),
      [&](const Preset& a, const Preset& b) { return weights[a.base] < weights[b.base]; });
}

Metadata OutputMetadata(Metadata metadata, uint32_t file_type) {
  constexpr uint32_t kQuantizationVersion = 2;
  for (const char* key : {"split.no", "split.count", "split.tensors.count",
                          "general.quantization_version", "general.file_type"}) {
    metadata.Remove(key);
  }
  metadata.Set("general.quantization_version", kQuantizationVersion);
  metadata.Set("general.file_type", file_type);
  return metadata;
}

absl::Status CheckNoRequantizing(const ModelSource& source, const Plan& plan) {
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorInfo& from = source.tensors()[tensor.source];
    if (IsQuantized(from.type) && from.type != tensor.type) {
      return InvalidInput(
          "tensor %s is already %s, and making it %s would add to its error: start from a 16-bit "
          "model, or pass --allow-requantize",
          from.name, TypeName(from.type), TypeName(tensor.type));
    }
  }
  return absl::OkStatus();
}

absl::Status WeighOutputColumns(const ModelSource& source, ExplainedPlan& result) {
  for (size_t i = 0; i < result.reasons.size(); ++i) {
    if ((result.reasons[i].roles & role::kOutput) == 0) continue;
    PlannedTensor& output = result.plan.tensors[i];
    ASSAY_ASSIGN_OR_RETURN(output.importances,
                           OutputImportances(source, source.tensors()[output.source].columns()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExplainedPlan> MakePlan(const ModelSource& source, const Recipe& recipe,
                                       const PlannerOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const Survey survey, SurveyModel(source));
  std::vector<RuleMatcher> matchers;
  for (const RecipeRule& rule : recipe.rules) {
    ASSAY_RETURN_IF_ERROR(matchers.emplace_back(rule, survey.model.layers).CheckLayers());
  }

  ExplainedPlan result;
  for (const SurveyedTensor& tensor : survey.tensors) {
    const TensorInfo& info = source.tensors()[tensor.source];
    std::optional<TypeChoice> choice;
    for (RuleMatcher& matcher : matchers) {
      ASSAY_RETURN_IF_ERROR(matcher.Apply(info.name, tensor, choice));
    }
    if (!choice && tensor.roles != 0 && recipe.preset != nullptr) {
      choice = ApplyPreset(*recipe.preset, survey.model, tensor);
    }
    const TypeChoice kept = {info.type, tensor.roles == 0 ? "never quantized" : "no rule"};
    const auto [wanted, rule] = choice.value_or(kept);
    result.plan.tensors.push_back(
        {tensor.source, choice ? FitToRows(wanted, info.columns()) : wanted});
    result.reasons.push_back({tensor.roles, rule, wanted});
  }

  for (const RuleMatcher& matcher : matchers) ASSAY_RETURN_IF_ERROR(matcher.CheckUsed());
  ASSAY_RETURN_IF_ERROR(CheckPlan(source, result.plan));
  if (!options.allow_requantize) ASSAY_RETURN_IF_ERROR(CheckNoRequantizing(source, result.plan));
  ASSAY_RETURN_IF_ERROR(WeighOutputColumns(source, result));
  const Preset* preset = recipe.preset ? recipe.preset : NearestPreset(source, result.plan);
  result.plan.metadata = OutputMetadata(source.metadata(), preset->file_type);
  return result;
}

}  // namespace assay
