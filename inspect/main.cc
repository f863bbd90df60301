#include "base/cli.h"
#include "base/output_file.h"
#include "gguf/reader.h"
#include "inspect/dump.h"
#include "inspect/report.h"

namespace assay {
namespace {

struct Arguments {
  std::string file;
  bool part = false;

  ReportSections sections;
  std::string key;
  bool json = false;

  std::string tensor;
  std::string out;
  int first_row = 0;
  int rows = 0;
  bool force = false;
};

absl::StatusOr<std::unique_ptr<GgufReader>> OpenFile(const Arguments& arguments) {
  if (arguments.file.empty()) return InvalidInput("FILE is required; see gguf-inspect --help");
  return arguments.part ? GgufReader::OpenPart(arguments.file) : GgufReader::Open(arguments.file);
}

absl::Status Describe(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto model, OpenFile(arguments));
  if (!arguments.key.empty()) {
    const Value* value = model->metadata().Find(arguments.key);
    if (value == nullptr) return InvalidInput("%s has no key %s", arguments.file, arguments.key);
    PrintResult(arguments.json ? JsonOfValue(*value) : TextOfValue(*value));
    return absl::OkStatus();
  }
  ReportSections sections = arguments.sections;
  if (!sections.summary && !sections.metadata && !sections.tensors) sections = {true, true, true};
  PrintResult(arguments.json ? JsonReport(*model, sections) : TextReport(*model, sections));
  return absl::OkStatus();
}

absl::Status Dump(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto model, OpenFile(arguments));
  const std::optional<size_t> tensor = model->FindTensor(arguments.tensor);
  if (!tensor) {
    return InvalidInput("%s has no tensor %s; `gguf-inspect FILE --tensors` lists them",
                        arguments.file, arguments.tensor);
  }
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

int Main(int argc, const char* const* argv) {
  const std::string file_help = "A GGUF file, or any part of a split set";
  const std::string part_help = "Read this part of a split set alone";
  Arguments arguments;
  Tool tool("gguf-inspect", "Shows what a GGUF file holds.");
  tool.Add("FILE", &arguments.file, file_help);
  tool.Add("--key", &arguments.key, "Show one metadata value, in full")
      .ValueName("KEY")
      .Excludes(tool.AddFlag("--summary", &arguments.sections.summary, "Show the summary"))
      .Excludes(tool.AddFlag("--metadata", &arguments.sections.metadata, "Show the metadata"))
      .Excludes(tool.AddFlag("--tensors", &arguments.sections.tensors, "Show the tensors"));
  tool.AddFlag("--part", &arguments.part, part_help);
  tool.AddJson(&arguments.json);
  tool.SetFooter("With no section named, all three are shown.");
  tool.OnRun([&] { return Describe(arguments); });

  Command dump = tool.AddSubcommand("dump", "Decode a tensor to float32 values");
  dump.Add("FILE", &arguments.file, file_help).Required();
  dump.Add("TENSOR", &arguments.tensor, "The tensor's name").Required();
  dump.Add("--out", &arguments.out, "X.f32, X.npy or X.txt (default: text on standard output)")
      .ValueName("FILE");
  dump.Add("--first-row", &arguments.first_row, "Start at this row, counting from 0");
  dump.Add("--rows", &arguments.rows, "Stop after this many rows", 1);
  dump.AddFlag("--part", &arguments.part, part_help);
  dump.AddForce(&arguments.force);
  dump.OnRun([&] { return Dump(arguments); });
  return tool.Main(argc, argv);
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) { return assay::Main(argc, argv); }
