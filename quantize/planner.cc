#include "quantize/planner.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status.h"
#include "gguf/choice_keys.h"
#include "gguf/reader.h"
#include "gguf/split.h"
#include "kernels/decode.h"
#include "quantize/deepseek4.h"
#include "quantize/fallback.h"
#include "quantize/name_list.h"
#include "quantize/output_importances.h"
#include "quantize/rule_matcher.h"
#include "quantize/survey.h"

namespace assay {
namespace {

using enum TensorType;

constexpr char kFileTypeKey[] = "general.file_type";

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

// Whether the result is to suit ds4, lucebox and llama.cpp alike, as far as its types let it.
bool IsPortable(const Preset* preset, absl::string_view architecture) {
  return preset != nullptr && preset->scope != Preset::Scope::kAnyModel &&
         architecture == deepseek4::kArchitecture;
}

absl::StatusOr<Survey> SurveyFor(const ModelSource& source, const Preset* preset,
                                 const PlannerOptions& options) {
  const Metadata metadata = Overridden(source.metadata(), options);
  std::vector<LayerRange> pruned = options.pruned_layers;
  if (IsPortable(preset, metadata.GetString("general.architecture").value_or(""))) {
    if (const auto drafts = deepseek4::DraftLayers(metadata, source.tensors())) {
      pruned.push_back(*drafts);
    }
  }
  ASSAY_ASSIGN_OR_RETURN(Survey survey, SurveyModel(metadata, source.tensors(), pruned));
  survey.model.has_imatrix = options.imatrix || options.calibrated;
  if (preset != nullptr) ASSAY_RETURN_IF_ERROR(CheckScope(*preset, survey));
  return survey;
}

TypeChoice PresetChoice(const Preset* preset, bool pure, const ModelTraits& model,
                        const SurveyedTensor& tensor, TensorType stored) {
  if (tensor.roles != 0) {
    if (preset == nullptr || !preset->base) return {stored, "no rule"};
    return ApplyPreset(*preset, pure, model, tensor);
  }
  const std::optional<TensorType> needed =
      IsPortable(preset, model.architecture) ? deepseek4::Ds4Type(tensor.name) : std::nullopt;
  if (!needed || needed == stored || needed == kI32) return {stored, "never quantized"};
  return {*needed, absl::StrCat(preset->name, ": as ds4 has it")};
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
    const auto [wanted, rule] =
        choice ? *choice : PresetChoice(recipe.preset, pure, survey.model, tensor, info.type);
    ASSAY_ASSIGN_OR_RETURN(const TensorType type,
                           FitToRows(wanted, info, survey.model.architecture));
    // ds4's own quantizer does so, where it has no imatrix.
    const bool stand_in = type == kIQ2_XXS && (tensor.roles & role::kExperts) != 0 &&
                          recipe.preset != nullptr && recipe.preset->scope == Preset::Scope::kDs4;
    result.plan.tensors.push_back({.source = tensor.source,
                                   .type = type,
                                   .name = tensor.name,
                                   .importances_from_weights = stand_in});
    result.reasons.push_back({tensor.roles, rule, wanted, false, choice.has_value()});
  }
  for (const RuleMatcher& matcher : matchers) {
    ASSAY_RETURN_IF_ERROR(matcher.CheckUsed(result.warnings));
  }
  return absl::OkStatus();
}

// DeepSeek V4's experts were trained as FP4, and have no wider form.
bool IsOriginal(const TensorInfo& tensor, const ModelTraits& model) {
  return FindType(tensor.type)->block_size == 1 ||
         (tensor.type == kMXFP4 && model.architecture == deepseek4::kArchitecture &&
          (RolesOf(tensor, false) & role::kExperts) != 0);
}

absl::Status CheckSourceTypes(const ModelSource& source, const ModelTraits& model, const Plan& plan,
                              bool allow_requantize) {
  std::vector<std::string> undecodable;
  absl::Status requantized;
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorInfo& from = source.tensors()[tensor.source];
    if (from.type == tensor.type) continue;
    if (!CanDecode(from)) {
      undecodable.push_back(absl::StrCat(from.name, " (", TypeName(from.type), ")"));
    } else if (!IsOriginal(from, model) && !allow_requantize && requantized.ok()) {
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

// That of the first preset whose base type holds the most weights, or of one of lucebox's types.
uint32_t NearestFileType(const ModelSource& source, const Plan& plan) {
  std::map<std::optional<TensorType>, int64_t> weights;
  for (const PlannedTensor& tensor : plan.tensors) {
    weights[tensor.type] += source.tensors()[tensor.source].elements();
  }
  std::vector<std::pair<std::optional<TensorType>, uint32_t>> known;
  for (const Preset& preset : Presets()) known.emplace_back(preset.base, preset.file_type);
  known.insert(known.end(), {{kQ4_0_ROCM, 100},
                             {kQ4_0_ROCM_FAST, 103},
                             {kQ6_0_ROCM, 110},
                             {kQ8_0_ROCM, 111},
                             {kQ3_0_ROCM, 112},
                             {kQ2_0_ROCM, 118},
                             {kQ3_1_MIX, 119}});
  return std::ranges::max(known, {}, [&](const auto& entry) { return weights[entry.first]; })
      .second;
}

Value FileType(const ModelSource& source, const Plan& plan, const Preset* preset) {
  if (preset != nullptr && preset->base) return preset->file_type;
  const Value* stored = source.metadata().Find(kFileTypeKey);
  if (preset != nullptr && stored != nullptr) return *stored;
  return NearestFileType(source, plan);
}

absl::Status SetMetadata(const ModelSource& source, const Preset* preset, const Survey& survey,
                         const PlannerOptions& options, Plan& plan) {
  constexpr char kVersionKey[] = "general.quantization_version";
  Metadata metadata = source.metadata();
  RemoveSplitKeys(metadata);
  metadata.Remove(kVersionKey);
  metadata.Remove(kFileTypeKey);
  for (const char* key : kChoiceKeys) metadata.Remove(key);
  metadata.Set(kVersionKey, uint32_t{2});
  metadata.Set(kFileTypeKey, FileType(source, plan, preset));
  // Before pruning, since the keys that a file leaves out go by its own numbers of the layers.
  if (IsPortable(preset, survey.model.architecture)) {
    ASSAY_RETURN_IF_ERROR(deepseek4::MakePortable(source.tensors(), metadata));
  }
  survey.pruning.Update(survey.model.architecture, metadata);
  if (options.imatrix) DescribeImatrix(options.imatrix->imatrix, metadata);
  plan.metadata = Overridden(std::move(metadata), options);
  return absl::OkStatus();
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
    if (reason.from_imatrix) tensor.importances_from_weights = false;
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
  ASSAY_ASSIGN_OR_RETURN(Survey survey, SurveyFor(source, recipe.preset, options));
  ExplainedPlan result;
  if (options.keep_split) {
    ASSAY_ASSIGN_OR_RETURN(result.plan.part_tensors, FollowParts(source, survey));
  }
  ASSAY_RETURN_IF_ERROR(ChooseTypes(source, survey, recipe, options.pure, result));
  ASSAY_RETURN_IF_ERROR(
      CheckSourceTypes(source, survey.model, result.plan, options.allow_requantize));
  ASSAY_RETURN_IF_ERROR(CheckPlan(source, result.plan));
  ASSAY_RETURN_IF_ERROR(SetMetadata(source, recipe.preset, survey, options, result.plan));
  if (options.calibrated) return result;
  ASSAY_RETURN_IF_ERROR(AddImportances(source, std::move(options.imatrix), result));
  return result;
}

}  // namespace assay
