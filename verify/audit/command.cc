#include "verify/audit/command.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/output_file.h"
#include "verify/audit/audit.h"
#include "verify/audit/reference.h"
#include "verify/audit/report.h"

namespace assay::audit {
namespace {

constexpr const char* kKeyVariable = "ASSAY_API_KEY";
constexpr int kMaxRepeats = 1000;
constexpr int kUnset = -1;

struct Options {
  EngineOptions engine;
  std::string key_variable = kKeyVariable;
  std::string api = "auto";
  bool no_stream = false;
  bool no_logprobs = false;

  std::string suite;
  std::string chat_format;
  int longest_prompt = CaseLimits().longest_prompt;

  bool no_reference = false;
  bool strict = false;
  Limits limits = {kUnset, kUnset, kUnset};

  int64_t warm_ups = kUnset;
  int repeats = 0;
  std::string record;
  std::string compare;

  bool json = false;
  std::string junit;
  bool force = false;
};

AuditPlan PlanFor(const Options& options) {
  AuditPlan plan = {.logprobs = !options.no_logprobs,
                    .limits = options.strict ? kStrictLimits : kDefaultLimits};
  if (options.api != "auto") plan.api = options.api == "chat" ? Api::kChat : Api::kCompletions;
  for (double Limits::*limit : {&Limits::margin, &Limits::mean_margin, &Limits::mean_drift}) {
    if (options.limits.*limit != kUnset) plan.limits.*limit = options.limits.*limit;
  }
  const bool keeps_hashes = !options.record.empty() || !options.compare.empty();
  plan.repeats = options.repeats > 0 ? options.repeats : keeps_hashes ? 2 : 1;
  plan.warm_ups = keeps_hashes || plan.repeats > 1 ? 1 : 0;
  if (options.warm_ups != kUnset) {
    plan.warm_ups = static_cast<int>(std::min<int64_t>(options.warm_ups, kMaxRepeats));
  }
  return plan;
}

absl::StatusOr<Engine> EngineFor(const Options& options) {
  EngineOptions engine = options.engine;
  engine.stream = !options.no_stream;
  const char* key = std::getenv(options.key_variable.c_str());
  // The name is left out, in case it is the key itself.
  if (key == nullptr && options.key_variable != kKeyVariable) {
    return InvalidInput("--api-key-env names no variable of the environment");
  }
  engine.api_key = key == nullptr ? "" : key;
  return Engine::For(std::move(engine));
}

// None without --suite.
absl::StatusOr<std::vector<Case>> ReadCases(const Options& options) {
  std::vector<Case> cases;
  if (options.suite.empty()) return cases;
  ASSAY_ASSIGN_OR_RETURN(Suite suite, ReadSuite(options.suite));
  for (SuiteCase& one : suite.cases) cases.push_back({std::move(one)});
  if (std::ranges::any_of(cases, [](const Case& one) { return !one.sampling.is_greedy(); })) {
    PrintNote("an audit asks for greedy replies, whatever the suite's sampling");
  }
  return cases;
}

absl::StatusOr<std::vector<Case>> CasesThatFit(const Options& options, const Metadata& metadata,
                                               const Tokenizer& tokenizer, int context_length,
                                               const ServedModel& served) {
  const int64_t room = std::min<int64_t>(context_length, served.context_length.value_or(INT32_MAX));
  if (room < context_length && room <= options.longest_prompt) {
    PrintNote(absl::StrFormat("the prompts are kept within the engine's context of %d", room));
  }
  const bool has_chats = ChatFormat::For(metadata, {options.chat_format}).ok();
  if (!has_chats) {
    PrintNote("no chat is audited, since the model's format is unknown; see --chat-format");
  }
  return BuiltInCases(tokenizer, {options.longest_prompt, static_cast<int>(room), has_chats});
}

absl::StatusOr<int> ContextLength(const Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const std::string architecture,
                         metadata.GetString("general.architecture"));
  ASSAY_ASSIGN_OR_RETURN(const int64_t length, metadata.GetInt(architecture + ".context_length"));
  return static_cast<int>(std::clamp<int64_t>(length, 0, INT32_MAX));
}

absl::StatusOr<std::optional<OutputFile>> CreateIfNamed(const std::string& path, bool force,
                                                        const Options& options,
                                                        const Session& session) {
  if (path.empty()) return std::nullopt;
  std::vector<std::string> inputs = session.file().files();
  inputs.insert(inputs.end(), {options.suite, options.compare});
  return OutputFile::Create(path, {force, inputs});
}

absl::Status Publish(std::optional<OutputFile>& file, const std::string& text) {
  if (!file) return absl::OkStatus();
  ASSAY_RETURN_IF_ERROR(file->Append(text));
  return file->Publish();
}

absl::Status Run(const Options& options, SessionOptions session_options) {
  AuditPlan plan = PlanFor(options);
  ASSAY_ASSIGN_OR_RETURN(Engine engine, EngineFor(options));
  session_options.note = PrintNote;
  if (options.no_reference) session_options.device = "cpu";
  ASSAY_ASSIGN_OR_RETURN(const auto session, Session::Open(session_options));
  ASSAY_ASSIGN_OR_RETURN(auto record,
                         CreateIfNamed(options.record, options.force, options, *session));
  ASSAY_ASSIGN_OR_RETURN(auto junit,
                         CreateIfNamed(options.junit, options.force, options, *session));

  const Metadata& metadata = session->file().metadata();
  ASSAY_ASSIGN_OR_RETURN(const Spelling spelling, Spelling::Load(metadata));
  ASSAY_ASSIGN_OR_RETURN(plan.context_length, ContextLength(metadata));
  if (!options.chat_format.empty())
    ASSAY_RETURN_IF_ERROR(NamedChatLayout(options.chat_format).status());
  ASSAY_ASSIGN_OR_RETURN(std::vector<Case> cases, ReadCases(options));
  std::optional<Recording> recording;
  if (!options.compare.empty()) {
    ASSAY_ASSIGN_OR_RETURN(recording, Recording::Read(options.compare));
    plan.recording = &*recording;
  }

  ASSAY_RETURN_IF_ERROR(engine.Connect(std::filesystem::path(session_options.model).filename()));
  if (options.suite.empty()) {
    ASSAY_ASSIGN_OR_RETURN(cases, CasesThatFit(options, metadata, spelling.tokenizer(),
                                               plan.context_length, engine.model()));
  }
  for (Case& one : cases) {
    if (one.chat.format.empty()) one.chat.format = options.chat_format;
  }
  if (recording) ASSAY_RETURN_IF_ERROR(WithContext(recording->CheckCovers(cases), options.compare));
  std::unique_ptr<ModelReference> reference;
  if (!options.no_reference) {
    PrintNote("device: " + session->device().name);
    ASSAY_ASSIGN_OR_RETURN(reference, ModelReference::Load(*session));
    plan.reference = reference.get();
  }
  ASSAY_ASSIGN_OR_RETURN(const Outcome outcome,
                         RunAudit(engine, session->file(), spelling, cases, plan));

  PrintResult(options.json ? OutcomeJson(outcome) : OutcomeText(outcome));
  ASSAY_RETURN_IF_ERROR(Publish(junit, OutcomeJunit(outcome)));
  if (outcome.passed()) return Publish(record, Recording::Format(outcome));
  if (record) PrintNote("a failed audit is not recorded");
  const std::string verdict = "FAIL: " + outcome.Verdict();
  return outcome.has_wrong_reply() ? CheckFailed(verdict) : absl::UnavailableError(verdict);
}

void AddEngineOptions(Command command, Options& options) {
  constexpr int kDay = 86400;
  EngineOptions& engine = options.engine;
  command.Add("--endpoint", &engine.endpoint, "The engine's API, such as http://127.0.0.1:8080/v1")
      .ValueName("URL")
      .Required();
  command.Add("--api-key-env", &options.key_variable, "The variable that holds the API key")
      .ValueName("NAME");
  command.Add("--served-model", &engine.served_model, "The engine's name for the model")
      .ValueName("NAME");
  command.AddChoice("--api", &options.api, {"auto", "completions", "chat"},
                    "Send every case one way (auto: each its own)");
  command.Add("--param", &engine.parameters, "Add a member to each request; null removes one")
      .ValueName("NAME=JSON");
  command.AddFlag("--no-stream", &options.no_stream, "Ask for each reply in one piece");
  command.AddFlag("--no-logprobs", &options.no_logprobs, "Ask for text alone");
  command.Add("--timeout", &engine.timeout_seconds, "Seconds after which a request hangs", 1, kDay);
  command.Add("--wait", &engine.wait_seconds, "Seconds to wait for the engine to start", 0, kDay);
}

void AddCheckOptions(Command command, Options& options) {
  constexpr double kMaxMargin = 100;
  constexpr int kMaxPrompt = 1 << 22;
  const Option suite =
      command.Add("--suite", &options.suite, "TOML cases (default: a built-in suite)")
          .ValueName("FILE");
  command
      .Add("--longest-prompt", &options.longest_prompt, "Tokens in the built-in suite's longest", 1,
           kMaxPrompt)
      .Excludes(suite);
  command.Add("--chat-format", &options.chat_format, "The engine's (default: the model's)")
      .ValueName("NAME");
  command.AddFlag("--strict", &options.strict, "Tighter limits, for caches of 8 bits or more");
  Limits& limits = options.limits;
  command.Add("--max-margin", &limits.margin, "How far a token may trail our best, in nats", 0,
              kMaxMargin);
  command.Add("--max-mean-margin", &limits.mean_margin, "The same on average", 0, kMaxMargin);
  command.Add("--max-drift", &limits.mean_drift, "The probability that may differ on average", 0,
              1);
  command.AddFlag("--no-reference", &options.no_reference, "Only hash and time the replies");
  command.Add("--record", &options.record, "Keep the replies and their hashes").ValueName("X.json");
  command.Add("--compare", &options.compare, "Require the recorded replies").ValueName("X.json");
  command.Add("--repeat", &options.repeats,
              "Runs that must give the same replies (default: 2 with a recording, else 1)", 1,
              kMaxRepeats);
  command.Add("--warm-up", &options.warm_ups, "Runs before those (default: 1 if any are compared)");
}

}  // namespace

void SetUpCommand(Command command, const SessionOptions* session) {
  const auto options = std::make_shared<Options>();
  AddEngineOptions(command, *options);
  AddCheckOptions(command, *options);
  command.AddJson(&options->json);
  command.Add("--junit", &options->junit, "Write a JUnit XML report too").ValueName("X.xml");
  command.AddForce(&options->force);
  command.SetFooter(
      "Example:\n"
      "  gguf-verify audit model.gguf --endpoint http://127.0.0.1:8080/v1\n\n"
      "Exit codes: 0 success, 1 a wrong reply, 2 bad input, 3 a hang, a drop or an error reply.");
  command.OnRun([options, session] { return Run(*options, *session); });
}

}  // namespace assay::audit
