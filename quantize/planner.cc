#include "quantize/planner.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status.h"
#include "gguf/reader.h"
#include "gguf/split.h"
#include "kernels/blocks/block_types.h"
#include "quantize/name_list.h"
#include "quantize/output_importances.h"
#include "quantize/rule_matcher.h"
#include "quantize/survey.h"

namespace assay {
namespace {

using enum TensorType;

constexpr char kFileTypeKey[] = "general.file_type";

// For rows that 256 does not divide: a type of 32-weight blocks with no more error.
TensorType SmallBlockFallback(TensorType type) {
  switch (type) {
    case kQ2_K:
    case kQ3_K:
      return kQ4_0;
    case kQ4_K:
      return kQ5_0;
    case kQ5_K:
      return kQ5_1;
    case kQ6_K:
      return kQ8_0;
    default:
      return FindType(type)->block_size == 256 ? kIQ4_NL : type;
  }
}

TensorType FitToRows(TensorType wanted, const TensorInfo& tensor) {
  if (wanted == tensor.type) return wanted;
  for (const TensorType type : {wanted, SmallBlockFallback(wanted)}) {
    if (tensor.columns() % FindType(type)->block_size == 0) return type;
  }
  // Four dimensions are a convolution's kernel: it is small, and its operation may need its type.
  return tensor.shape.size() >= 4 ? tensor.type : kF16;
}

Metadata Overridden(Metadata metadata, const PlannerOptions& options) {
  for (const auto& [key, value] : options.key_overrides) metadata.Set(key, value);
  return metadata;
}

// Puts the tensors in the order in which the source stores them, and counts those of each part.
absl::StatusOr<std::vector<size_t>> FollowParts(const ModelSource& source, Survey& survey) {
  const auto* file = dynamic_cast<const GgufReader*>(&source);
  if (file == nullptr) return InvalidInput("--keep-split needs a GGUF input, not a checkpoint");
  const auto place = [&](const SurveyedTensor& tensor) {
    return std::pair(file->location(tensor.source).part, file->location(tensor.source).offset);
  };
  std::stable_sort(survey.tensors.begin(), survey.tensors.end(),
                   [&](const auto& a, const auto& b) { return place(a) < place(b); });
  std::vector<size_t> counts(file->parts().size());
  for (const SurveyedTensor& tensor : survey.tensors) ++counts[place(tensor).first];
  return counts;
}

absl::Status ChooseTypes(const ModelSource& source, const Survey& survey, const Recipe& recipe,
                         bool pure, ExplainedPlan& result) {
  std::vector<RuleMatcher> matchers;
  for (const RecipeRule& rule : recipe.rules) {
    ASSAY_RETURN_IF_ERROR(matchers.emplace_back(rule, survey.pruning.layers_left()).CheckLayers());
  }
  for (const SurveyedTensor& tensor : survey.tensors) {
    const TensorInfo& info = source.tensors()[tensor.source];
    std::optional<TypeChoice> choice;
    for (RuleMatcher& matcher : matchers) {
      ASSAY_RETURN_IF_ERROR(matcher.Apply(tensor, info.type, choice));
    }
    if (!choice && tensor.roles != 0 && recipe.preset != nullptr && recipe.preset->base) {
      choice = ApplyPreset(*recipe.preset, pure, survey.model, tensor);
    }
    const TypeChoice kept = {info.type, tensor.roles == 0 ? "never quantized" : "no rule"};
    const auto [wanted, rule] = choice.value_or(kept);
    result.plan.tensors.push_back(
        {.source = tensor.source, .type = FitToRows(wanted, info), .name = tensor.name});
    result.reasons.push_back({tensor.roles, rule, wanted});
  }
  for (const RuleMatcher& matcher : matchers) {
    ASSAY_RETURN_IF_ERROR(matcher.CheckUsed(result.warnings));
  }
  return absl::OkStatus();
}

absl::Status CheckSourceTypes(const ModelSource& source, const Plan& plan, bool allow_requantize) {
  std::vector<std::string> undecodable;
  absl::Status requantized;
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorInfo& from = source.tensors()[tensor.source];
    if (from.type == tensor.type) continue;
    if (!CanDecode(from.type)) {
      undecodable.push_back(absl::StrCat(from.name, " (", TypeName(from.type), ")"));
    } else if (FindType(from.type)->block_size > 1 && !allow_requantize && requantized.ok()) {
      requantized = InvalidInput(
          "tensor %s is already %s, and making it %s would add to its error: start from a 16-bit "
          "model, or pass --allow-requantize",
          from.name, TypeName(from.type), TypeName(tensor.type));
    }
  }
  if (undecodable.empty()) return requantized;
  return InvalidInput("cannot decode %s; --tensor-type PATTERN=COPY keeps a tensor as it is",
                      NameList(undecodable));
}

// The first preset whose base type holds the most weights.
const Preset& NearestPreset(const ModelSource& source, const Plan& plan) {
  std::map<std::optional<TensorType>, int64_t> weights;
  for (const PlannedTensor& tensor : plan.tensors) {
    weights[tensor.type] += source.tensors()[tensor.source].elements();
  }
  return *std::max_element(
      Presets().begin(), Presets().end(),
      [&](const Preset& a, const Preset& b) { return weights[a.base] < weights[b.base]; });
}

Value FileType(const ModelSource& source, const Plan& plan, const Preset* preset) {
  if (preset != nullptr && preset->base) return preset->file_type;
  const Value* stored = source.metadata().Find(kFileTypeKey);
  if (preset != nullptr && stored != nullptr) return *stored;
  return NearestPreset(source, plan).file_type;
}

Metadata OutputMetadata(Metadata metadata, Value file_type, const Survey& survey,
                        const PlannerOptions& options) {
  constexpr char kVersionKey[] = "general.quantization_version";
  RemoveSplitKeys(metadata);
  metadata.Remove(kVersionKey);
  metadata.Remove(kFileTypeKey);
  metadata.Set(kVersionKey, uint32_t{2});
  metadata.Set(kFileTypeKey, std::move(file_type));
  survey.pruning.Update(survey.model.architecture, metadata);
  if (options.imatrix) DescribeImatrix(options.imatrix->imatrix, metadata);
  return Overridden(std::move(metadata), options);
}

absl::Status AddImportances(const ModelSource& source, std::optional<ChosenImatrix> imatrix,
                            ExplainedPlan& result) {
  if (imatrix) {
    ASSAY_ASSIGN_OR_RETURN(const auto warnings,
                           ApplyImatrix(std::move(*imatrix), source, result.plan));
    result.warnings.insert(result.warnings.end(), warnings.begin(), warnings.end());
  }
  int64_t blind = 0;  // Tensors that llama-quantize would refuse to make without an imatrix.
  for (size_t i = 0; i < result.reasons.size(); ++i) {
    PlannedTensor& tensor = result.plan.tensors[i];
    Reason& reason = result.reasons[i];
    reason.from_imatrix = !tensor.importances.empty();
    if (reason.from_imatrix || !IsSearched(source, tensor)) continue;
    if ((reason.roles & role::kOutput) != 0) {
      ASSAY_ASSIGN_OR_RETURN(tensor.importances,
                             OutputImportances(source, source.tensors()[tensor.source].columns()));
    } else if ((reason.roles & role::kEmbedding) == 0) {
      const TensorType type = tensor.type;
      blind += type == kIQ2_XXS || type == kIQ2_XS || type == kIQ2_S || type == kIQ3_XXS ? 1 : 0;
    }
  }
  if (blind > 0) {
    result.warnings.push_back(
        absl::StrCat("tensors of IQ2 types and IQ3_XXS lose much more without an imatrix, and ",
                     blind, " have none"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExplainedPlan> MakePlan(const ModelSource& source, const Recipe& recipe,
                                       PlannerOptions options) {
  if (options.pure && recipe.preset == nullptr) return InvalidInput("--pure needs a preset");
  ASSAY_ASSIGN_OR_RETURN(Survey survey, SurveyModel(Overridden(source.metadata(), options),
                                                    source.tensors(), options.pruned_layers));
  survey.model.has_imatrix = options.imatrix.has_value();
  ExplainedPlan result;
  if (options.keep_split) {
    ASSAY_ASSIGN_OR_RETURN(result.plan.part_tensors, FollowParts(source, survey));
  }
  ASSAY_RETURN_IF_ERROR(ChooseTypes(source, survey, recipe, options.pure, result));
  ASSAY_RETURN_IF_ERROR(CheckSourceTypes(source, result.plan, options.allow_requantize));
  ASSAY_RETURN_IF_ERROR(CheckPlan(source, result.plan));
  result.plan.metadata = OutputMetadata(
      source.metadata(), FileType(source, result.plan, recipe.preset), survey, options);
  ASSAY_RETURN_IF_ERROR(AddImportances(source, std::move(options.imatrix), result));
  return result;
}

}  // namespace assay
