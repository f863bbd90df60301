#include "edit/commands.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "base/cli.h"
#include "edit/in_place.h"
#include "edit/report.h"

namespace assay {
namespace {

constexpr char kNoOutput[] = "name the new file before the keys, or use --in-place";

void Print(const EditArguments& arguments, const EditReport& report) {
  PrintResult(arguments.json ? FormatEditJson(report) : FormatEditText(report));
  if (arguments.dry_run) PrintNote("a dry run: nothing was written");
}

// Opens the input, lets `change` work on a plan to copy it, and writes the result.
absl::Status Rewrite(const EditArguments& arguments,
                     absl::FunctionRef<absl::Status(const GgufReader&, EditPlan&)> change,
                     std::vector<std::string> other_inputs = {}) {
  ASSAY_ASSIGN_OR_RETURN(const auto model, GgufReader::Open(arguments.input));
  EditPlan plan = PlanCopy(*model);
  ASSAY_RETURN_IF_ERROR(change(*model, plan));
  if (arguments.keep_split) plan.part_tensors = PresentParts(*model);
  if (arguments.pad) ASSAY_RETURN_IF_ERROR(PadToShareBlocks(*model, plan));
  ASSAY_ASSIGN_OR_RETURN(const EditReport report, DescribeEdit(*model, plan, arguments.output));
  if (!arguments.dry_run) {
    OutputOptions options = {arguments.force, std::move(other_inputs)};
    for (const std::string& path : model->files()) options.inputs.push_back(path);
    ASSAY_RETURN_IF_ERROR(WriteEdit(plan, arguments.output, options));
  }
  Print(arguments, report);
  return absl::OkStatus();
}

absl::Status EditInPlace(const EditArguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const InPlaceEdit edit, InPlaceEdit::Open(arguments.input));
  const GgufReader::Part& part = edit.file().parts()[0];
  EditPlan plan = edit.Plan();
  ASSAY_RETURN_IF_ERROR(ApplyKeyEdits(arguments.keys, plan.metadata));
  if (arguments.pad) ASSAY_RETURN_IF_ERROR(PadToShareBlocks(edit.file(), plan));
  ASSAY_ASSIGN_OR_RETURN(const InPlaceEdit::Method method, edit.Choose(plan));
  ASSAY_ASSIGN_OR_RETURN(EditReport report, DescribeEdit(edit.file(), plan, part.path));
  EditReport::File& file = report.files[0];
  if (method == InPlaceEdit::Method::kReplace) {
    file.action = "replace";
  } else {
    file.action = method == InPlaceEdit::Method::kPatch ? "patch" : "none";
    file.bytes = part.size;
  }
  if (!arguments.dry_run) ASSAY_RETURN_IF_ERROR(edit.Apply(plan));
  Print(arguments, report);
  return absl::OkStatus();
}

absl::Status EditKeys(const EditArguments& arguments) {
  if (arguments.in_place) return EditInPlace(arguments);
  const auto change = [&](const GgufReader& model, EditPlan& plan) {
    if (model.metadata().Has(arguments.output)) return InvalidInput(kNoOutput);
    return ApplyKeyEdits(arguments.keys, plan.metadata);
  };
  return Rewrite(arguments, change, arguments.keys.Inputs());
}

// A key must never be taken for the name of the new file. `marks` are signs of one.
absl::Status TakeOutput(EditArguments& arguments, const char* marks) {
  if (arguments.in_place) return absl::OkStatus();
  if (arguments.words.empty()) return InvalidInput(kNoOutput);
  arguments.output = arguments.words[0];
  arguments.words.erase(arguments.words.begin());
  const bool marked = arguments.output.find_first_of(marks) != std::string::npos;
  return marked && !absl::EndsWithIgnoreCase(arguments.output, ".gguf") ? InvalidInput(kNoOutput)
                                                                        : absl::OkStatus();
}

}  // namespace

absl::Status RunSet(EditArguments arguments) {
  ASSAY_RETURN_IF_ERROR(TakeOutput(arguments, "="));
  KeyEdits& keys = arguments.keys;
  keys.values = arguments.words;
  if (keys.values.empty() && keys.files.empty() && keys.chat_template.empty() &&
      keys.removals.empty()) {
    return InvalidInput("nothing to set: give KEY=VALUE, --file or --chat-template");
  }
  return EditKeys(arguments);
}

absl::Status RunRemove(EditArguments arguments) {
  ASSAY_RETURN_IF_ERROR(TakeOutput(arguments, "*?"));
  if (arguments.words.empty()) return InvalidInput(kNoOutput);
  arguments.keys.removals = arguments.words;
  return EditKeys(arguments);
}

absl::Status RunSplit(const EditArguments& arguments) {
  return Rewrite(arguments, [&](const GgufReader& /*model*/, EditPlan& plan) -> absl::Status {
    ASSAY_ASSIGN_OR_RETURN(plan.part_tensors, CutIntoParts(plan, arguments.limits));
    return absl::OkStatus();
  });
}

absl::Status RunMerge(const EditArguments& arguments) {
  return Rewrite(arguments, [](const GgufReader&, EditPlan&) { return absl::OkStatus(); });
}

absl::Status RunSplice(const EditArguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto donor, GgufReader::Open(arguments.donor));
  const auto change = [&](const GgufReader& base, EditPlan& plan) -> absl::Status {
    ASSAY_ASSIGN_OR_RETURN(plan, PlanSplice(base, *donor, arguments.choice));
    return absl::OkStatus();
  };
  return Rewrite(arguments, change, donor->files());
}

absl::Status RunEndian(const EditArguments& arguments) {
  return Rewrite(arguments, [&](const GgufReader& /*model*/, EditPlan& plan) {
    plan.big_endian = arguments.byte_order == "big";
    return absl::OkStatus();
  });
}

}  // namespace assay
