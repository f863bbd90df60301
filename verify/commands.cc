#include "verify/commands.h"

#include <cstdio>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "base/cli.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "base/read_file.h"
#include "kernels/bandwidth.h"
#include "verify/bench/chart.h"
#include "verify/built_in_suite.h"
#include "verify/record.h"
#include "verify/reports.h"

namespace assay::verify {
namespace {

absl::StatusOr<std::unique_ptr<Session>> StartSession(SessionOptions options) {
  options.note = PrintNote;
  ASSAY_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, Session::Open(options));
  PrintNote("device: " + session->device().name);
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> StartForGolden(SessionOptions options) {
  options.prepare_golden = true;
  return StartSession(std::move(options));
}

void NoteShares(const Session& session) {
  if (!session.is_split()) return;
  for (const OwnerReport& owner : session.owners()) PrintNote(DescribeShare(owner));
}

absl::StatusOr<OutputFile> CreateOutput(const std::string& path, const Arguments& arguments,
                                        const Session& session) {
  std::vector<std::string> inputs = session.file().files();
  inputs.push_back(arguments.suite);
  inputs.push_back(arguments.token_file.value_or(""));
  inputs.push_back(arguments.text_file.value_or(""));
  return OutputFile::Create(path, {arguments.force, inputs});
}

absl::StatusOr<Tokens> EncodePrompt(const Arguments& arguments, const Tokenizer& tokenizer) {
  std::string text = arguments.prompt.value_or("");
  if (arguments.text_file) {
    ASSAY_ASSIGN_OR_RETURN(text, ReadTextFile(*arguments.text_file));
  }
  return tokenizer.Encode(
      text, {.add_special = !arguments.no_special, .parse_special = !arguments.no_special});
}

absl::StatusOr<Tokens> ReadPrompt(const Arguments& arguments, Session& session) {
  if (arguments.token_file) return ReadTokenFile(*arguments.token_file);
  ASSAY_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, session.tokenizer());
  return EncodePrompt(arguments, *tokenizer);
}

absl::StatusOr<Suite> ChooseSuite(const Arguments& arguments, Session& session) {
  if (!arguments.suite.empty()) return ReadSuite(arguments.suite);
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  return BuiltInSuite(*model, session.tokenizer().value_or(nullptr));
}

void PrintNow(absl::string_view text) {
  PrintResult(text);
  std::fflush(stdout);
}

// Empty if none is given.
absl::StatusOr<Tokens> ReadBenchText(const Arguments& arguments, Session& session) {
  if (!arguments.text_file && !arguments.token_file) return Tokens();
  ASSAY_ASSIGN_OR_RETURN(Tokens text, ReadPrompt(arguments, session));
  if (text.empty()) return InvalidInput("%s has no tokens", arguments.text_file.value_or(""));
  return text;
}

absl::StatusOr<double> ChooseBandwidth(const Arguments& arguments, Session& session) {
  if (arguments.bandwidth > 0) return static_cast<double>(arguments.bandwidth);
  return MeasureBandwidth(session.device(), session.backend(), session.pool());
}

std::string DescribeBandwidth(double bandwidth) {
  return absl::StrFormat("bandwidth: %.1f GB/s", bandwidth / 1e9);
}

ChartLabels LabelsFor(const Arguments& arguments, Session& session, double bandwidth) {
  std::vector<std::string> parts = {session.device().name};
  if (session.device().kind != Device::Kind::kCuda) {
    parts.push_back(absl::StrCat("threads: ", session.pool().size()));
  }
  parts.push_back(DescribeBandwidth(bandwidth));
  if (session.is_split())
    parts.push_back(absl::StrCat("owners of experts: ", session.owners().size()));
  return {.model = std::filesystem::path(arguments.session.model).filename(),
          .device = absl::StrJoin(parts, " · "),
          .log_depths = !arguments.sweep.step_mul.empty()};
}

}  // namespace

absl::Status RecordCommand(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto session, StartForGolden(arguments.session));
  ASSAY_ASSIGN_OR_RETURN(OutputFile out, CreateOutput(arguments.golden, arguments, *session));
  ASSAY_ASSIGN_OR_RETURN(const Suite suite, ChooseSuite(arguments, *session));
  ASSAY_ASSIGN_OR_RETURN(const Golden golden, RecordGolden(*session, suite));
  ASSAY_RETURN_IF_ERROR(out.Append(FormatGolden(golden)));
  ASSAY_RETURN_IF_ERROR(out.Publish());
  if (!golden.tokenizer) {
    PrintNote(absl::StrCat("the golden holds no text: ", session->tokenizer().status().message()));
  }
  PrintResult(arguments.json ? RecordingJson(golden, *session) : RecordingText(golden));
  NoteShares(*session);
  return absl::OkStatus();
}

absl::Status RunCommand(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const Golden golden, ReadGolden(arguments.golden));
  ASSAY_ASSIGN_OR_RETURN(const auto session, StartForGolden(AsRecorded(arguments.session, golden)));
  ASSAY_ASSIGN_OR_RETURN(const std::vector<CheckResult> results, CheckGolden(*session, golden));
  // Giving back a GPU's memory takes a while, and the verdict need not wait for that.
  PrintNow(arguments.json ? ChecksJson(results, *session) : ChecksText(results));
  NoteShares(*session);
  const std::string verdict = FailureVerdict(results);
  return verdict.empty() ? absl::OkStatus() : CheckFailed("FAIL: " + verdict);
}

absl::Status LogitsCommand(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto session, StartSession(arguments.session));
  ASSAY_ASSIGN_OR_RETURN(const Tokens tokens, ReadPrompt(arguments, *session));
  ASSAY_ASSIGN_OR_RETURN(OutputFile out, CreateOutput(arguments.out, arguments, *session));
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session->model());
  ASSAY_ASSIGN_OR_RETURN(const auto context, session->NewContext(std::ssize(tokens)));
  ASSAY_RETURN_IF_ERROR(out.Resize(std::ssize(tokens) * model->vocabulary() * int{sizeof(float)}));
  {
    ProgressBar progress("running", std::ssize(tokens));
    ASSAY_RETURN_IF_ERROR(context->Evaluate(
        tokens, 0,
        [&](size_t /*first*/, std::span<const float> logits, std::span<const int32_t> likeliest) {
          progress.Advance(std::ssize(likeliest));
          return out.Append(std::as_bytes(logits));
        }));
  }
  ASSAY_RETURN_IF_ERROR(out.Publish());
  PrintNote(absl::StrFormat("wrote %d rows of %d logits to %s", tokens.size(), model->vocabulary(),
                            arguments.out));
  NoteShares(*session);
  return absl::OkStatus();
}

absl::Status TokenizeCommand(const Arguments& arguments) {
  if (!arguments.prompt && !arguments.text_file) return InvalidInput("give --file or --prompt");
  ASSAY_ASSIGN_OR_RETURN(const auto file, GgufReader::Open(arguments.session.model));
  ASSAY_ASSIGN_OR_RETURN(const Tokenizer tokenizer, LoadTokenizer(file->metadata()));
  ASSAY_ASSIGN_OR_RETURN(const Tokens tokens, EncodePrompt(arguments, tokenizer));
  PrintResult(arguments.json ? TokensJson(tokens) : absl::StrJoin(tokens, " ") + "\n");
  return absl::OkStatus();
}

absl::Status GenerateCommand(const Arguments& arguments) {
  if (!arguments.prompt && !arguments.text_file && !arguments.token_file) {
    return InvalidInput("give --prompt, --file or --tokens");
  }
  ASSAY_ASSIGN_OR_RETURN(const auto session, StartSession(arguments.session));
  ASSAY_ASSIGN_OR_RETURN(const Tokens prompt, ReadPrompt(arguments, *session));
  const auto show = [&](absl::string_view text) {
    if (!arguments.json) PrintNow(text);
  };
  ASSAY_ASSIGN_OR_RETURN(const Reply reply, Generate(*session, prompt, arguments.max_tokens, show));
  PrintResult(arguments.json
                  ? ReplyJson(prompt, reply, session->tokenizer().value_or(nullptr), *session)
                  : "\n");
  if (reply.end == Reply::End::kContext) PrintNote("stopped: the model's context is full");
  NoteShares(*session);
  return absl::OkStatus();
}

absl::Status BenchCommand(const Arguments& arguments) {
  ASSAY_ASSIGN_OR_RETURN(const auto session, StartSession(arguments.session));
  std::optional<OutputFile> chart;
  if (!arguments.svg.empty()) {
    ASSAY_ASSIGN_OR_RETURN(OutputFile out, CreateOutput(arguments.svg, arguments, *session));
    chart.emplace(std::move(out));
  }
  ASSAY_ASSIGN_OR_RETURN(const Tokens text, ReadBenchText(arguments, *session));
  // Before the weights, which may leave no room for it.
  ASSAY_ASSIGN_OR_RETURN(const double bandwidth, ChooseBandwidth(arguments, *session));
  PrintNote(DescribeBandwidth(bandwidth));
  std::vector<BenchRow> rows;
  const auto report = [&](const BenchRow& row) {
    if (!arguments.json) {
      PrintNow(absl::StrCat(rows.empty() ? kBenchCsvHeader : "", BenchCsvLine(row)));
    }
    rows.push_back(row);
  };
  ASSAY_RETURN_IF_ERROR(RunBench(*session, arguments.sweep, text, bandwidth, report));
  if (arguments.json) PrintResult(BenchJson(rows, bandwidth, *session));
  NoteShares(*session);
  if (!chart) return absl::OkStatus();
  ASSAY_RETURN_IF_ERROR(chart->Append(BenchChart(rows, LabelsFor(arguments, *session, bandwidth))));
  return chart->Publish();
}

}  // namespace assay::verify
