#include "inspect/commands.h"

#include "base/cli.h"
#include "base/output_file.h"
#include "inspect/bits.h"
#include "inspect/block_fields.h"
#include "inspect/check/check.h"
#include "inspect/codebooks.h"
#include "inspect/diff.h"
#include "inspect/dump.h"
#include "inspect/input.h"
#include "inspect/layout.h"
#include "inspect/memory.h"
#include "inspect/page/page.h"
#include "inspect/stats.h"

namespace assay::inspect {
namespace {

SplitParts PartsOf(const Arguments& arguments) {
  return arguments.part ? SplitParts::kOne : SplitParts::kAll;
}

absl::StatusOr<Input> OpenFile(const Arguments& arguments) {
  if (arguments.file.empty()) return InvalidInput("FILE is required; see gguf-inspect --help");
  return Input::Open(arguments.file, PartsOf(arguments), arguments.read);
}

absl::Status Print(const Arguments& arguments, const absl::StatusOr<std::vector<Table>>& tables) {
  if (tables.ok()) PrintResult(arguments.json ? TablesAsJson(*tables) : TablesAsText(*tables));
  return tables.status();
}

}  // namespace

absl::Status RunDescribe(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  const GgufIndex& model = input.index();
  if (!arguments.key.empty()) {
    const Value* value = model.metadata().Find(arguments.key);
    if (value == nullptr) {
      return InvalidInput("%s has no key %s", model.parts().front().path, arguments.key);
    }
    PrintResult(arguments.json ? JsonOfValue(*value) : TextOfValue(*value));
    return absl::OkStatus();
  }
  Sections sections = arguments.sections;
  if (!sections.summary && !sections.metadata && !sections.tensors) sections = {true, true, true};
  PrintResult(arguments.json ? DescribeAsJson(model, sections) : DescribeAsText(model, sections));
  return absl::OkStatus();
}

absl::Status RunLayout(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  return Print(arguments, LayoutReport(input.index()));
}

absl::Status RunBits(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  return Print(arguments, std::vector{BitsByRole(input.index()), BitsByLayer(input.index())});
}

absl::Status RunMemory(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  return Print(arguments, MemoryReport(input.index(), arguments.context));
}

absl::Status RunCodebooks(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  const GgufIndex& model = input.index();
  if (arguments.tensor.empty()) return Print(arguments, std::vector{TensorCodebooks(model)});
  ASSAY_ASSIGN_OR_RETURN(const auto tensors, SelectTensors(model, arguments.tensor));
  ASSAY_ASSIGN_OR_RETURN(const Table table, ExpertCodebooks(model, tensors));
  return Print(arguments, std::vector{table});
}

absl::Status RunDump(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  ASSAY_ASSIGN_OR_RETURN(const GgufReader* model, input.Data());
  const std::optional<size_t> tensor = model->FindTensor(arguments.tensor);
  if (!tensor) {
    return InvalidInput("%s has no tensor %s; `gguf-inspect FILE --tensors` lists them",
                        arguments.file, arguments.tensor);
  }
  ASSAY_RETURN_IF_ERROR(input.index().TableFault(*tensor));
  if (arguments.block >= 0) {
    return Print(arguments, BlockReport(*model, *tensor, arguments.first_row, arguments.block));
  }
  if (arguments.json) return InvalidInput("--json needs --block; for values, use --out X.npy");
  DumpRequest request = {*tensor, DumpFormat::kText, arguments.first_row, arguments.rows};
  if (arguments.out.empty()) {
    return DumpTensor(*model, request, [](absl::string_view text) {
      PrintResult(text);
      return absl::OkStatus();
    });
  }
  ASSAY_ASSIGN_OR_RETURN(request.format, DumpFormatOf(arguments.out));
  ASSAY_ASSIGN_OR_RETURN(OutputFile out,
                         OutputFile::Create(arguments.out, {arguments.force, model->files()}));
  ASSAY_RETURN_IF_ERROR(
      DumpTensor(*model, request, [&](absl::string_view bytes) { return out.Append(bytes); }));
  return out.Publish();
}

absl::Status RunStats(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input input, OpenFile(arguments));
  ASSAY_ASSIGN_OR_RETURN(const GgufReader* model, input.Data());
  ASSAY_ASSIGN_OR_RETURN(const auto tensors, SelectTensors(input.index(), arguments.tensor));
  ThreadPool pool(arguments.threads);
  ASSAY_ASSIGN_OR_RETURN(const Table table, StatsReport(*model, tensors, pool));
  return Print(arguments, std::vector{table});
}

absl::Status RunCheck(const Arguments& arguments) {
  ThreadPool pool(arguments.threads);
  ASSAY_ASSIGN_OR_RETURN(const Findings findings,
                         Check(arguments.file, PartsOf(arguments), pool, arguments.read));
  ASSAY_RETURN_IF_ERROR(Print(arguments, findings.Report()));
  if (findings.faults() > 0) return CheckFailed(findings.first_fault());
  if (arguments.strict && findings.warnings() > 0) return CheckFailed("the model has warnings");
  return absl::OkStatus();
}

absl::Status RunDiff(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input a, OpenFile(arguments));
  ASSAY_ASSIGN_OR_RETURN(const Input b,
                         Input::Open(arguments.other, PartsOf(arguments), arguments.read));
  if (arguments.strict) {
    ASSAY_RETURN_IF_ERROR(a.Data().status());
    ASSAY_RETURN_IF_ERROR(b.Data().status());
  }
  ThreadPool pool(arguments.threads);
  ASSAY_ASSIGN_OR_RETURN(const DiffReport report, Diff(a, b, pool));
  ASSAY_RETURN_IF_ERROR(Print(arguments, report.tables));
  return arguments.strict && report.differs ? CheckFailed("the models differ") : absl::OkStatus();
}

absl::Status RunReport(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Input model, OpenFile(arguments));
  OutputOptions options = {arguments.force, model.files()};
  std::optional<Input> reference;
  if (!arguments.other.empty()) {
    ASSAY_ASSIGN_OR_RETURN(reference,
                           Input::Open(arguments.other, SplitParts::kAll, arguments.read));
    for (const std::string& path : reference->files()) options.inputs.push_back(path);
  }
  ASSAY_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Create(arguments.out, options));
  ThreadPool pool(arguments.threads);
  ASSAY_ASSIGN_OR_RETURN(const std::string page,
                         ModelPage(model, reference ? &*reference : nullptr, pool));
  ASSAY_RETURN_IF_ERROR(out.Append(page));
  return out.Publish();
}

}  // namespace assay::inspect
