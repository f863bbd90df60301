#include "verify/audit/audit.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/progress.h"
#include "base/status.h"

namespace assay::audit {
namespace {

using enum Problem::Kind;

std::string WholeText(const EngineReply& reply) {
  return reply.reasoning.empty() ? reply.text
                                 : absl::StrCat("<think>", reply.reasoning, "</think>", reply.text);
}

std::optional<Problem> CompareModels(const ServedModel& served, const ModelSource& model) {
  int64_t weights = 0;
  int64_t bytes = 0;
  for (const TensorInfo& tensor : model.tensors()) {
    if (FindType(tensor.type) == nullptr) return std::nullopt;
    weights += tensor.elements();
    bytes += tensor.bytes();
  }
  if (!served.weights || !served.tensor_bytes) return std::nullopt;
  if (*served.weights == weights && *served.tensor_bytes == bytes) return std::nullopt;
  return Problem{
      kOtherModel,
      absl::StrFormat("the engine lists %d weights in %d bytes, and the file has %d in %d",
                      *served.weights, *served.tensor_bytes, weights, bytes)};
}

Problem BlamePrompt(Problem problem, absl::string_view difference) {
  problem.kind = kOtherPrompt;
  problem.message = absl::StrCat(
      difference, ", so suspect its template, its tokenizer or its model file: ", problem.message);
  return problem;
}

// Hands each request of a case to `exchange`, which gives the text of the reply.
absl::Status Converse(const Case& one, const Prompts& prompts, const AuditPlan& plan,
                      absl::FunctionRef<absl::StatusOr<std::string>(Turn&)> exchange) {
  const auto send = [&](absl::StatusOr<Turn> turn) -> absl::StatusOr<std::string> {
    ASSAY_RETURN_IF_ERROR(turn.status());
    if (turn->prompt.empty() || std::ssize(turn->prompt) >= plan.context_length - 1) {
      return InvalidInput("a prompt of %d tokens gets no reply in a context of %d",
                          turn->prompt.size(), plan.context_length);
    }
    return exchange(*turn);
  };
  if (!one.messages.empty()) {
    return PlayChat(one.messages, [&](std::span<const Message> so_far) {
      return send(prompts.ForChat(so_far, one.chat));
    });
  }
  if (!one.prompt_text) return send(prompts.ForIds(one.prompt)).status();
  std::string text = *one.prompt_text;
  for (const std::string& follow_up : one.follow_ups) {
    ASSAY_ASSIGN_OR_RETURN(const std::string reply, send(prompts.ForText(text, one.chat)));
    absl::StrAppend(&text, reply, follow_up);
  }
  return send(prompts.ForText(text, one.chat)).status();
}

// Runs one case, as often as the plan says.
class CaseRunner {
 public:
  CaseRunner(Engine& engine, const Spelling& spelling, const Prompts& prompts,
             const AuditPlan& plan, const Case& one, Speed& overall_speed)
      : engine_(engine),
        spelling_(spelling),
        prompts_(prompts),
        plan_(plan),
        case_(one),
        overall_speed_(overall_speed) {}

  absl::Status Run(CaseOutcome& outcome) {
    outcome_ = &outcome;
    for (run_ = -plan_.warm_ups; run_ < plan_.repeats; ++run_) {
      replies_.clear();
      const absl::Status status =
          Converse(case_, prompts_, plan_, [this](Turn& turn) { return Exchange(turn); });
      if (run_ <= 0) outcome.replies = replies_;
      if (absl::IsCancelled(status)) return absl::OkStatus();
      ASSAY_RETURN_IF_ERROR(status);
      if (replies_ != outcome.replies) {
        outcome.problems.push_back(
            {kUnstable, absl::StrFormat("runs 1 and %d differ %s", run_ + 1,
                                        FirstDifference(outcome.replies, replies_))});
        return absl::OkStatus();
      }
    }
    if (plan_.recording != nullptr) plan_.recording->Compare(outcome);
    return absl::OkStatus();
  }

  bool met_unknown_prompt() const { return met_unknown_prompt_; }

 private:
  // kCancelled after a problem, which leaves nothing sound to go on from.
  absl::StatusOr<std::string> Exchange(Turn& turn) {
    const int length = static_cast<int>(turn.prompt.size());
    Request& request = turn.request;
    request.max_tokens = std::min(case_.reply_length.value_or(case_.default_reply_length()),
                                  plan_.context_length - 1 - length);
    request.continues = !replies_.empty();
    // They slow an engine down, so after a warm-up the timed runs go without.
    request.logprobs = plan_.logprobs && plan_.reference != nullptr && run_ == -plan_.warm_ups;

    Answer answer = engine_.Ask(request);
    if (!answer.problem) {
      replies_.push_back(WholeText(answer.reply));
      ASSAY_RETURN_IF_ERROR(Time(answer.reply));
      ASSAY_ASSIGN_OR_RETURN(answer.problem, Judge(turn, answer.reply));
    }
    outcome_->requests.push_back(
        {length, request.continues, !request.messages.empty(), answer.problem.has_value()});
    if (!answer.problem) return WithoutReasoning("", answer.reply.text);
    if (request.continues) answer.problem->message.insert(0, "in a later turn, ");
    outcome_->problems.push_back(*answer.problem);
    return absl::CancelledError();
  }

  absl::Status Time(const EngineReply& reply) {
    if (run_ < 0) return absl::OkStatus();
    ASSAY_ASSIGN_OR_RETURN(
        const Tokens ours,
        spelling_.tokenizer().Encode(reply.reasoning + reply.text, {.add_special = false}));
    for (Speed* speed : {&outcome_->speed, &overall_speed_}) {
      speed->Add(reply, reply.reply_tokens.value_or(ours.size()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Problem>> Judge(const Turn& turn, const EngineReply& reply) {
    if (plan_.reference == nullptr) {
      if (!replies_.back().empty()) return std::nullopt;
      return Problem{kEmpty, "the reply is empty", turn.prompt.size()};
    }
    if (!judged_.insert(replies_).second) return std::nullopt;
    const Reading reading = prompts_.Read(
        turn, reply,
        turn.request.messages.empty() ? std::nullopt : engine_.TemplatedPrompt(turn.request));
    if (!reading.difference.empty() && outcome_->notes.empty()) {
      outcome_->notes.push_back(reading.difference);
    }
    met_unknown_prompt_ |= !reading.is_known;
    ASSAY_ASSIGN_OR_RETURN(const Score score,
                           ScoreReply(*plan_.reference, spelling_, reading.prompt, reply,
                                      turn.request.max_tokens, plan_.limits.margin));
    outcome_->tally.Add(Tally::Of(score));
    const std::optional<Problem> problem = JudgeReply(
        score, reply, static_cast<int>(reading.prompt.size()), spelling_.tokenizer(), plan_.limits);
    if (!problem || reading.is_known || problem->kind == kEmpty) return problem;
    outcome_->notes.clear();
    return BlamePrompt(*problem, reading.difference);
  }

  Engine& engine_;
  const Spelling& spelling_;
  const Prompts& prompts_;
  const AuditPlan& plan_;
  const Case& case_;
  Speed& overall_speed_;

  CaseOutcome* outcome_ = nullptr;
  int run_ = 0;  // Warm-ups are below zero.
  std::vector<std::string> replies_;
  std::set<std::vector<std::string>> judged_;
  bool met_unknown_prompt_ = false;
};

// A first request wakes an engine that loads on demand, and shows whether it has completions.
absl::StatusOr<Api> Probe(Engine& engine, Api api, CheckOutcome& check) {
  const Request completion = {.text = "It was"};
  const Request chat = {.messages = {{Message::Role::kUser, *completion.text}}};
  Answer answer = engine.Ask(api == Api::kChat ? chat : completion);
  if (api == Api::kAuto && answer.http_status == 404) {
    check.notes.emplace_back("it has no /completions, so raw prompts are sent as chats");
    api = Api::kChat;
    answer = engine.Ask(chat);
  }
  if (!answer.problem) return api;
  if (answer.http_status == 401 || answer.http_status == 403 || answer.http_status == 404) {
    return Unavailable("%s: %s: %s", engine.endpoint(), answer.problem->name(),
                       answer.problem->message);
  }
  check.problems.push_back(*answer.problem);
  return api;
}

bool EndsAudit(const CheckOutcome& check) {
  return std::ranges::any_of(check.problems, &Problem::ends_audit);
}

}  // namespace

absl::StatusOr<Outcome> RunAudit(Engine& engine, const ModelSource& model, const Spelling& spelling,
                                 std::span<const Case> cases, const AuditPlan& plan) {
  Outcome outcome = {.endpoint = engine.endpoint(), .served_model = engine.model().name};
  if (plan.reference != nullptr) outcome.limits = plan.limits;
  if (const std::optional<Problem> problem = CompareModels(engine.model(), model)) {
    outcome.engine.problems.push_back(*problem);
  }
  ASSAY_ASSIGN_OR_RETURN(const Api api, Probe(engine, plan.api, outcome.engine));
  const Prompts prompts(model.metadata(), spelling.tokenizer(), api);
  // A case that cannot be sent should not wait for its turn to say so.
  for (const Case& one : cases) {
    const auto rehearse = [](Turn& /*turn*/) { return std::string(); };
    ASSAY_RETURN_IF_ERROR(WithContext(Converse(one, prompts, plan, rehearse), "case " + one.name));
  }
  bool goes_on = !EndsAudit(outcome.engine);
  bool met_unknown_prompt = false;
  ProgressBar progress("auditing", std::ssize(cases));
  for (const Case& one : cases) {
    CaseOutcome& result = outcome.cases.emplace_back(CaseOutcome{{one.name}, one.Hash()});
    if (!goes_on) continue;
    const auto start = std::chrono::steady_clock::now();
    CaseRunner runner(engine, spelling, prompts, plan, one, outcome.speed);
    ASSAY_RETURN_IF_ERROR(WithContext(runner.Run(result), "case " + one.name));
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    outcome.tally.Add(result.tally);
    met_unknown_prompt |= runner.met_unknown_prompt();
    goes_on = !EndsAudit(result);
    progress.Advance(1);
  }
  if (const std::optional<Problem> problem = JudgeTally(outcome.tally, plan.limits)) {
    outcome.overall.problems.push_back(
        met_unknown_prompt ? BlamePrompt(*problem, "the engine reads some prompts otherwise")
                           : *problem);
  }
  if (outcome.passed() && plan.limits == kDefaultLimits &&
      (outcome.tally.worst_margin > kStrictLimits.margin ||
       JudgeTally(outcome.tally, kStrictLimits))) {
    outcome.overall.notes.emplace_back(
        "--strict would fail this; suspect other weights, unless the cache has fewer than 8 bits");
  }
  return outcome;
}

}  // namespace assay::audit
