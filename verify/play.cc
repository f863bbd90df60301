#include "verify/play.h"

#include <algorithm>
#include <map>

#include "base/progress.h"
#include "base/status.h"
#include "verify/trace.h"

namespace assay {
namespace {

// Calls `visit` for each prompt, which sets `reply_text` if a chat is to go on from it.
class Prompter {
 public:
  using Visit = absl::FunctionRef<absl::Status(GoldenCase& turn)>;

  explicit Prompter(const Session& session) : session_(session) {}

  absl::Status ForEachTurn(const SuiteCase& wanted, Visit visit) {
    if (wanted.stops_at_end()) ASSAY_RETURN_IF_ERROR(session_.tokenizer().status());
    if (!wanted.messages.empty()) return ForEachChatTurn(wanted, visit);
    GoldenCase turn = {.name = wanted.name,
                       .prompt_text = wanted.prompt_text,
                       .prompt = wanted.prompt,
                       .sampling = wanted.sampling,
                       .expect = wanted.expect};
    ASSAY_RETURN_IF_ERROR(Encode(turn));
    return visit(turn);
  }

 private:
  absl::Status Encode(GoldenCase& turn) const {
    if (!turn.prompt_text) return absl::OkStatus();
    ASSAY_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, session_.tokenizer());
    ASSAY_ASSIGN_OR_RETURN(
        turn.prompt, tokenizer->Encode(*turn.prompt_text, {.add_special = !turn.chat_format}));
    return absl::OkStatus();
  }

  absl::Status ForEachChatTurn(const SuiteCase& wanted, Visit visit) {
    const std::pair key(wanted.chat.format, wanted.chat.thinking);
    if (!formats_.contains(key)) {
      ASSAY_ASSIGN_OR_RETURN(ChatFormat made,
                             ChatFormat::For(session_.file().metadata(), wanted.chat));
      formats_.emplace(key, std::move(made));
    }
    const ChatFormat& format = formats_.at(key);
    const int turns = GeneratedTurns(wanted.messages);
    int number = 0;
    return PlayChat(wanted.messages, [&](auto so_far) -> absl::StatusOr<std::string> {
      ++number;
      GoldenCase turn = {.name = turns == 1 ? wanted.name : absl::StrCat(wanted.name, "/", number),
                         .chat_format = std::string(format.name()),
                         .sampling = wanted.sampling,
                         .expect = number == turns ? wanted.expect : Expectation()};
      ASSAY_ASSIGN_OR_RETURN(turn.prompt_text, format.Render(so_far));
      ASSAY_RETURN_IF_ERROR(Encode(turn));
      ASSAY_RETURN_IF_ERROR(visit(turn));
      return WithoutReasoning(*turn.prompt_text, turn.reply_text.value_or(""));
    });
  }

  const Session& session_;
  std::map<std::pair<std::string, std::optional<bool>>, ChatFormat> formats_;
};

absl::StatusOr<int> ReplyLength(const Model& model, const SuiteCase& wanted, const Tokens& prompt) {
  if (prompt.empty()) return InvalidInput("the prompt has no tokens");
  if (const int32_t last = std::ranges::max(prompt); last >= model.vocabulary()) {
    return InvalidInput("token %d is not among the model's %d", last, model.vocabulary());
  }
  const int64_t room = int64_t{model.context_length()} + 1 - std::ssize(prompt);
  const int64_t length =
      wanted.reply_length.value_or(std::clamp<int64_t>(room, 1, wanted.default_reply_length()));
  if (length <= room) return static_cast<int>(length);
  return InvalidInput("a prompt of %d tokens and a reply of %d do not fit the context of %d",
                      prompt.size(), length, model.context_length());
}

struct Estimate {
  int64_t capacity = 0;
  int64_t work = 0;  // In positions, without the replies that a chat holds.
};

absl::StatusOr<Estimate> EstimateSuite(Prompter& prompter, const Model& model, const Suite& suite) {
  Estimate estimate;
  for (const SuiteCase& wanted : suite.cases) {
    int64_t replies = 0;
    const auto add = [&](const GoldenCase& turn) -> absl::Status {
      ASSAY_ASSIGN_OR_RETURN(const int length, ReplyLength(model, wanted, turn.prompt));
      replies += length;
      estimate.capacity = std::max(estimate.capacity, std::ssize(turn.prompt) + replies - 1);
      estimate.work += std::ssize(turn.prompt) + length;
      return absl::OkStatus();
    };
    ASSAY_RETURN_IF_ERROR(WithContext(prompter.ForEachTurn(wanted, add), wanted.name));
  }
  estimate.capacity = std::min<int64_t>(estimate.capacity, model.context_length());
  return estimate;
}

}  // namespace

absl::StatusOr<std::vector<GoldenCase>> PlaySuite(Session& session, const Suite& suite,
                                                  Replier replier) {
  ASSAY_ASSIGN_OR_RETURN(const Model* model, session.model());
  Prompter prompter(session);
  ASSAY_ASSIGN_OR_RETURN(const Estimate estimate, EstimateSuite(prompter, *model, suite));
  ASSAY_ASSIGN_OR_RETURN(auto context, session.NewContext(estimate.capacity));
  const Tokenizer* tokenizer = session.tokenizer().value_or(nullptr);
  ProgressBar progress("running", estimate.work);
  std::vector<GoldenCase> played;
  for (const SuiteCase& wanted : suite.cases) {
    const auto play = [&](GoldenCase& turn) -> absl::Status {
      ASSAY_ASSIGN_OR_RETURN(const int length, ReplyLength(*model, wanted, turn.prompt));
      // As text in a later prompt, a reply may take more tokens than it did at first.
      if (const int64_t need = std::ssize(turn.prompt) + length - 1; need > context->capacity()) {
        context.reset();
        ASSAY_ASSIGN_OR_RETURN(context, session.NewContext(need));
      }
      context->Rewind(0);
      ASSAY_RETURN_IF_ERROR(
          replier(*context, {length, wanted.stops_at_end() ? tokenizer : nullptr}, turn));
      turn.response_hash = ResponseHash(turn.reply);
      if (tokenizer != nullptr) turn.reply_text = ReplyText(*tokenizer, turn.reply);
      progress.Advance(std::ssize(turn.prompt) + length);
      played.push_back(turn);
      return absl::OkStatus();
    };
    ASSAY_RETURN_IF_ERROR(WithContext(prompter.ForEachTurn(wanted, play), wanted.name));
  }
  return played;
}

}  // namespace assay
