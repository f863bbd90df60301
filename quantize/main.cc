#include <filesystem>
#include <string>
#include <vector>

#include "base/cli.h"
#include "base/output_file.h"
#include "convert/open_model.h"
#include "pipeline/pipeline.h"
#include "quantize/arguments.h"
#include "quantize/planner.h"
#include "quantize/report.h"

namespace assay {
namespace {

struct Flags {
  std::string input;
  std::string words[3];  // OUT, PRESET and THREADS, before the missing ones are known.
  std::string recipe;
  std::string effort = "fast";
  std::string device;
  bool dry_run = false;
  bool json = false;
  PlannerOptions planner;
  PipelineOptions pipeline = {.show_progress = true};
};

absl::StatusOr<Recipe> ChooseRecipe(const std::string& path, const Preset* preset) {
  if (path.empty()) {
    if (preset == nullptr) return InvalidInput("give --recipe, or a preset: %s", PresetNames());
    return Recipe{.preset = preset};
  }
  ASSAY_ASSIGN_OR_RETURN(Recipe recipe, ReadRecipe(path));
  if (recipe.preset == nullptr) recipe.preset = preset;
  if (preset != nullptr && preset != recipe.preset) {
    return InvalidInput("%s names the preset %s, but the command line names %s", path,
                        recipe.preset->name, preset->name);
  }
  return recipe;
}

PipelineOptions ChooseOptions(const Flags& flags, const Arguments& arguments) {
  PipelineOptions options = flags.pipeline;
  options.threads = arguments.threads.value_or(options.threads);
  if (flags.effort == "balanced") options.effort = Effort::kBalanced;
  if (flags.effort == "thorough") options.effort = Effort::kThorough;
  if (!flags.recipe.empty()) options.other_inputs.push_back(flags.recipe);
  return options;
}

absl::Status Run(const Flags& flags) {
  std::vector<std::string> words(std::begin(flags.words), std::end(flags.words));
  std::erase(words, "");
  ASSAY_ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(words));
  ASSAY_ASSIGN_OR_RETURN(const Recipe recipe, ChooseRecipe(flags.recipe, arguments.preset));
  if (arguments.output.empty()) {
    const std::string label = std::filesystem::path(flags.recipe).stem();
    arguments.output = DefaultOutput(flags.input, label.empty() ? recipe.preset->name : label);
  }
  if (!flags.dry_run) {  // An output that would be refused should not cost a download first.
    ASSAY_RETURN_IF_ERROR(
        OutputFile::Create(arguments.output, {flags.pipeline.replace, {flags.input}}).status());
  }
  ASSAY_ASSIGN_OR_RETURN(const std::unique_ptr<ModelSource> source, OpenModel(flags.input));
  ASSAY_ASSIGN_OR_RETURN(const ExplainedPlan plan, MakePlan(*source, recipe, flags.planner));
  if (flags.dry_run) {
    const ReportStyle style = flags.json ? ReportStyle::kJson : ReportStyle::kTensors;
    ASSAY_ASSIGN_OR_RETURN(const std::string report, DescribePlan(*source, plan, style));
    PrintResult(report);
    return absl::OkStatus();
  }

  PipelineOptions options = ChooseOptions(flags, arguments);
  ASSAY_ASSIGN_OR_RETURN(options.device,
                         OpenDeviceForPlan(flags.device, *source, plan.plan, options));
  const ReportStyle style = flags.json ? ReportStyle::kJson : ReportStyle::kSummary;
  ASSAY_ASSIGN_OR_RETURN(const std::string report,
                         DescribePlan(*source, plan, style, options.device.name));
  // People see the size before the work starts. A program gets JSON only for a finished file.
  if (!flags.json) PrintResult(report);
  PrintNote(absl::StrCat("encoding on ", options.device.name, ", effort ", flags.effort));
  ASSAY_RETURN_IF_ERROR(WriteModel(*source, plan.plan, arguments.output, options));
  PrintNote(absl::StrCat("wrote ", arguments.output));
  if (flags.json) PrintResult(report);
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Flags flags;
  Tool tool("gguf-quantize", "Quantizes a model, with the same bytes on every CPU and GPU.");
  tool.Add("IN", &flags.input, "A GGUF file, a checkpoint's folder or hf:owner/name").Required();
  tool.Add("OUT", &flags.words[0], "The new file; ggml-model-PRESET.gguf if left out");
  tool.Add("PRESET", &flags.words[1], PresetNames());
  tool.Add("THREADS", &flags.words[2], "The same as --threads");
  tool.Add("--recipe", &flags.recipe, "Types by role, name and layer").ValueName("FILE.toml");
  tool.AddFlag("--dry-run", &flags.dry_run, "Show each tensor's type and rule; write nothing");
  tool.AddChoice("--effort", &flags.effort, {"fast", "balanced", "thorough"},
                 "How long to search for scales");
  tool.AddFlag("--allow-requantize", &flags.planner.allow_requantize,
               "Change the type of tensors that are already quantized");
  tool.AddSize("--max-memory", &flags.pipeline.max_memory, "The limit for buffers of weights");
  tool.AddDevice(&flags.device);
  tool.AddThreads(&flags.pipeline.threads);
  tool.AddForce(&flags.pipeline.replace);
  tool.AddJson(&flags.json);
  tool.SetFooter(
      "Examples:\n"
      "  gguf-quantize hf:openai-community/gpt2 model.gguf hybrid\n"
      "  gguf-quantize model-bf16.gguf Q4_K_M --dry-run\n"
      "  gguf-quantize model-bf16.gguf model.gguf --recipe mix.toml");
  tool.OnRun([&] { return Run(flags); });
  return tool.Main(argc, argv);
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) { return assay::Main(argc, argv); }
