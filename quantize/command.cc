#include "quantize/command.h"

#include <filesystem>

#include "base/cli.h"
#include "base/output_file.h"
#include "base/text.h"
#include "convert/open_model.h"
#include "gguf/reader.h"
#include "gguf/writer.h"
#include "kernels/simd/targets.h"
#include "pipeline/journal.h"
#include "pipeline/receipts.h"
#include "quantize/arguments.h"
#include "quantize/key_override.h"
#include "quantize/report.h"

namespace assay {
namespace {

// The rules of the command line come before those of the file.
absl::StatusOr<Recipe> ChooseRecipe(const QuantizeFlags& flags, const Preset* preset) {
  Recipe recipe;
  if (flags.recipe) {
    ASSAY_ASSIGN_OR_RETURN(recipe, ReadRecipe(*flags.recipe));
  } else if (preset == nullptr) {
    return InvalidInput("give --recipe, or a preset: %s", PresetNames());
  }
  if (recipe.preset == nullptr) recipe.preset = preset;
  if (preset != nullptr && preset != recipe.preset) {
    return InvalidInput("%s names the preset %s, but the command line names %s", *flags.recipe,
                        recipe.preset->name, preset->name);
  }
  ASSAY_ASSIGN_OR_RETURN(const std::vector<RecipeRule> rules, RulesOf(flags.types));
  recipe.rules.insert(recipe.rules.begin(), rules.begin(), rules.end());
  return recipe;
}

absl::StatusOr<PlannerOptions> ChoosePlannerOptions(const QuantizeFlags& flags) {
  PlannerOptions options = flags.planner;
  for (const std::string& text : flags.pruned_layers) {
    const absl::StatusOr<std::vector<LayerRange>> ranges = ParseLayerRanges(text);
    ASSAY_RETURN_IF_ERROR(WithContext(ranges.status(), "--prune-layers"));
    options.pruned_layers.insert(options.pruned_layers.end(), ranges->begin(), ranges->end());
  }
  for (const std::string& text : flags.key_overrides) {
    ASSAY_ASSIGN_OR_RETURN(options.key_overrides.emplace_back(), ParseKeyOverride(text));
  }
  if (flags.imatrix) {
    ASSAY_ASSIGN_OR_RETURN(Imatrix imatrix, ReadImatrix(*flags.imatrix));
    ASSAY_ASSIGN_OR_RETURN(options.imatrix, ChooseEntries(std::move(imatrix), flags.include_weights,
                                                          flags.exclude_weights));
  } else if (!flags.include_weights.empty() || !flags.exclude_weights.empty()) {
    return InvalidInput("--include-weights and --exclude-weights need --imatrix");
  }
  return options;
}

PipelineOptions ChoosePipelineOptions(const QuantizeFlags& flags, const Arguments& arguments) {
  PipelineOptions options = flags.pipeline;
  options.threads = arguments.threads.value_or(options.threads);
  if (flags.effort == "balanced") options.effort = Effort::kBalanced;
  if (flags.effort == "thorough") options.effort = Effort::kThorough;
  options.other_inputs = {flags.input};
  if (flags.recipe) options.other_inputs.push_back(*flags.recipe);
  if (flags.imatrix) options.other_inputs.push_back(*flags.imatrix);
  for (const auto& [value, is_file] : flags.types.tensor_types) {
    if (is_file) options.other_inputs.push_back(value);
  }
  options.on_savings = [&flags](const Savings& savings) {
    const auto note = [&](const char* verb, int64_t weights) {
      PrintNote(absl::StrCat(verb, FormatCount(weights), " of the ", FormatCount(savings.weights),
                             " weights to encode"));
    };
    if (savings.resumed > 0) note("resuming with ", savings.resumed);
    if (!flags.reuse.empty()) note("reusing ", savings.reused);
  };
  return options;
}

absl::StatusOr<std::unique_ptr<ModelSource>> OpenInput(const QuantizeFlags& flags) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(flags.input, ignored)) return OpenModel(flags.input);
  return GgufReader::Open(flags.input, flags.read);
}

absl::StatusOr<std::vector<std::unique_ptr<GgufReader>>> OpenEarlierOutputs(
    const std::vector<std::string>& paths) {
  std::vector<std::unique_ptr<GgufReader>> files;
  for (const std::string& path : paths) {
    ASSAY_ASSIGN_OR_RETURN(files.emplace_back(), GgufReader::Open(path));
    if (ReadReceipts(files.back()->metadata()).empty()) {
      return InvalidInput("cannot reuse %s: it has no %s, so gguf-quantize encoded none of it",
                          path, kReceiptsKey);
    }
  }
  return files;
}

absl::Status Write(const QuantizeFlags& flags, const ModelSource& source, const ExplainedPlan& plan,
                   const std::string& output, PipelineOptions options) {
  ASSAY_ASSIGN_OR_RETURN(options.device,
                         OpenDeviceForPlan(flags.device, source, plan.plan, options));
  const ReportStyle style = flags.json ? ReportStyle::kJson : ReportStyle::kSummary;
  ASSAY_ASSIGN_OR_RETURN(const std::string report,
                         DescribePlan(source, plan, style, options.device.name));
  // People see the size before the work starts. A program gets JSON only for a finished file.
  if (!flags.json) PrintResult(report);
  if (std::error_code ignored;
      !options.resume && std::filesystem::exists(UnfinishedFolder(output), ignored)) {
    PrintNote(
        absl::StrCat("warning: without --resume, ", UnfinishedFolder(output), " is not used"));
  }
  PrintNote(absl::StrCat("encoding on ", options.device.name, ", effort ", flags.effort));
  ASSAY_RETURN_IF_ERROR(WriteModel(source, plan.plan, output, options));
  for (const std::string& path : GgufFilePaths(output, PlannedStorage(source, plan.plan))) {
    PrintNote(absl::StrCat("wrote ", path));
  }
  if (flags.json) PrintResult(report);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunQuantize(const QuantizeFlags& flags) {
  ASSAY_RETURN_IF_ERROR(ChooseSimdTarget(flags.simd));
  ASSAY_ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(flags.words));
  ASSAY_ASSIGN_OR_RETURN(const Recipe recipe, ChooseRecipe(flags, arguments.preset));
  if (arguments.output.empty()) {
    arguments.output = DefaultOutput(
        flags.input, flags.recipe ? std::filesystem::path(*flags.recipe).stem().string()
                                  : arguments.preset_name);
  }
  PipelineOptions options = ChoosePipelineOptions(flags, arguments);
  // An output that would be refused should not cost a download first. Parts are named later.
  if (!flags.dry_run && !flags.planner.keep_split) {
    ASSAY_RETURN_IF_ERROR(
        OutputFile::Create(arguments.output, {options.replace, options.other_inputs}).status());
  }
  ASSAY_ASSIGN_OR_RETURN(PlannerOptions planner, ChoosePlannerOptions(flags));
  ASSAY_ASSIGN_OR_RETURN(const auto earlier, OpenEarlierOutputs(flags.reuse));
  for (const auto& file : earlier) options.earlier.push_back(file.get());

  ASSAY_ASSIGN_OR_RETURN(const std::unique_ptr<ModelSource> source, OpenInput(flags));
  // A checkpoint is the original, even where it is stored as FP4.
  if (dynamic_cast<const GgufReader*>(source.get()) == nullptr) planner.allow_requantize = true;
  ASSAY_ASSIGN_OR_RETURN(const ExplainedPlan plan, MakePlan(*source, recipe, std::move(planner)));
  for (const std::string& warning : plan.warnings) PrintNote("warning: " + warning);
  if (!flags.dry_run) return Write(flags, *source, plan, arguments.output, std::move(options));

  const ReportStyle style = flags.json ? ReportStyle::kJson : ReportStyle::kTensors;
  ASSAY_ASSIGN_OR_RETURN(const std::string report, DescribePlan(*source, plan, style));
  PrintResult(report);
  return absl::OkStatus();
}

}  // namespace assay
