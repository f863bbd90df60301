// Audits of a mock that speaks as each engine's source says it does.
#include "verify/audit/audit.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "convert/json_tree.h"
#include "tests/support/loopback_server.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/audit/toy.h"

namespace assay::audit {
namespace {

using Role = Message::Role;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

class AuditTest : public testing::Test {
 protected:
  AuditTest() { model_.mutable_metadata() = ToyMetadata(); }

  static const Tokenizer& tokenizer() { return ToySpelling().tokenizer(); }

  Tokens EncodeChat(const std::vector<Message>& messages) const {
    return ChatFormat::For(model_.metadata())->Encode(messages, tokenizer()).value();
  }

  Tokens PromptOf(const JsonTree& request) const {
    std::vector<Message> messages;
    for (const JsonTree& message : request["messages"].items()) {
      messages.push_back({message["role"].text() == "user" ? Role::kUser : Role::kAssistant,
                          std::string(message["content"].text())});
    }
    if (!messages.empty()) return EncodeChat(messages);
    const std::string text(request["prompt"].text());
    if (!wraps_completions_) return tokenizer().Encode(text).value();
    return EncodeChat({{Role::kSystem, "You are a helpful assistant"}, {Role::kUser, text}});
  }

  std::string Serve(const std::string& http) {
    if (absl::StartsWith(http, "GET /v1/models")) return Response(200, "", models_);
    if (!has_completions_ && absl::StartsWith(http, "POST /v1/completions"))
      return Response(404, "");
    const JsonTree request = JsonTree::Parse(http.substr(http.find('{'))).value();
    Tokens prompt = PromptOf(request);
    alter_prompt_(prompt);
    Tokens sequence = prompt;
    std::string text;
    const int64_t count = request["max_tokens"].natural().value();
    for (int i = 0; i < count; ++i) {
      const std::vector<float> logits = reference_.Logits(sequence);
      sequence.push_back(is_broken_(request, prompt) && i == 3
                             ? ToyToken("z")
                             : std::ranges::max_element(logits) - logits.begin());
      absl::StrAppend(&text, tokenizer().Piece(sequence.back()));
    }
    return Response(
        200, "",
        absl::StrFormat(R"({"choices":[{%s,"finish_reason":"stop","prompt_token_ids":[%s]}],)"
                        R"("usage":{"prompt_tokens":%d,"completion_tokens":%d}})",
                        request.Has("messages") ? R"("message":{"content":")" + text + "\"}"
                                                : R"("text":")" + text + "\"",
                        gives_ids_ ? absl::StrJoin(prompt, ",") : "", prompt.size(), count));
  }

  Outcome Audit() {
    const std::vector<Case> cases = BuiltInCases(tokenizer(), {700, 4096, true}).value();
    Engine engine = Engine::For({.endpoint = server_.url()}).value();
    EXPECT_OK(engine.Connect("toy.gguf"));
    return RunAudit(engine, model_, ToySpelling(), cases, plan_).value();
  }

  MemorySource model_;
  ToyReference reference_;
  AuditPlan plan_ = {.context_length = 4096, .reference = &reference_};
  std::string models_ = R"({"data":[{"id":"served"}]})";
  bool has_completions_ = true;
  bool wraps_completions_ = false;
  bool gives_ids_ = false;
  std::function<void(Tokens&)> alter_prompt_ = [](Tokens& /*prompt*/) {};
  std::function<bool(const JsonTree&, const Tokens&)> is_broken_ = [](auto&...) { return false; };
  LoopbackServer server_{[this](const std::string& http) { return Serve(http); }};
};

TEST_F(AuditTest, ASoundEngineThatGivesOnlyTextPasses) {
  const Outcome outcome = Audit();
  EXPECT_EQ(outcome.Verdict(), "");
  EXPECT_GT(outcome.tally.tokens, 400);
  EXPECT_EQ(outcome.served_model, "served");
  EXPECT_THAT(server_.TakeRequests(), Contains(HasSubstr(R"("role":"assistant")")));
}

TEST_F(AuditTest, FollowsDs4ServerInWrappingCompletions) {
  wraps_completions_ = true;
  const Outcome outcome = Audit();
  EXPECT_EQ(outcome.Verdict(), "");
  EXPECT_THAT(outcome.cases[0].notes, Contains(HasSubstr("wraps a completion's prompt in a chat")));
}

TEST_F(AuditTest, FollowsLuceboxInHavingOnlyChats) {
  has_completions_ = false;
  const Outcome outcome = Audit();
  EXPECT_EQ(outcome.Verdict(), "");
  EXPECT_THAT(outcome.engine.notes, Contains(HasSubstr("no /completions")));
}

TEST_F(AuditTest, NotesAMissingOrDoubledBos) {
  alter_prompt_ = [](Tokens& prompt) { std::erase(prompt, kToyBos); };
  Outcome outcome = Audit();
  EXPECT_EQ(outcome.Verdict(), "");
  EXPECT_THAT(outcome.cases[0].notes, Contains("the engine adds no BOS"));
  alter_prompt_ = [](Tokens& prompt) { prompt.insert(prompt.begin(), kToyBos); };
  outcome = Audit();
  EXPECT_EQ(outcome.Verdict(), "");
  EXPECT_THAT(outcome.cases.back().notes, Contains("the engine adds a BOS of its own"));
}

TEST_F(AuditTest, BlamesAnUnknownPromptAndNotTheArithmetic) {
  alter_prompt_ = [](Tokens& prompt) { prompt.insert(prompt.end(), 3, ToyToken("\n")); };
  const std::string verdict = Audit().Verdict();
  EXPECT_THAT(verdict, HasSubstr("other-prompt"));
  EXPECT_THAT(verdict, Not(testing::ContainsRegex("wrong-token|drift")));
  // vLLM tells its prompt, so the reply can be scored all the same.
  gives_ids_ = true;
  EXPECT_EQ(Audit().Verdict(), "");
}

TEST_F(AuditTest, ATruncatedPromptIsNoOtherReadingOfIt) {
  gives_ids_ = true;
  alter_prompt_ = [](Tokens& prompt) { prompt.resize(std::min<size_t>(prompt.size(), 512)); };
  EXPECT_THAT(Audit().Verdict(), HasSubstr("other-prompt"));
}

TEST_F(AuditTest, SaysWhatTheFailedRequestsShare) {
  is_broken_ = [](const JsonTree& /*request*/, const Tokens& prompt) {
    return prompt.size() > 128;
  };
  EXPECT_THAT(Audit().Verdict(),
              testing::ContainsRegex("up to 12. tokens pass, and those from 13. fail"));
  is_broken_ = [](const JsonTree& request, auto&) { return *request["cache_prompt"].flag(); };
  EXPECT_THAT(Audit().Verdict(), HasSubstr("only later turns fail"));
  is_broken_ = [](const JsonTree& request, auto&) { return request.Has("messages"); };
  EXPECT_THAT(Audit().Verdict(), HasSubstr("only chats fail"));
}

TEST_F(AuditTest, SendsChatsAsCompletionsIfAsked) {
  plan_.api = Api::kCompletions;
  EXPECT_EQ(Audit().Verdict(), "");
  EXPECT_THAT(server_.TakeRequests(), Each(Not(HasSubstr("/chat/"))));
}

TEST_F(AuditTest, ChoosesAmongSeveralModelsByTheFilesName) {
  models_ = R"({"data":[{"id":"other"},{"id":"toy"}]})";
  Engine engine = Engine::For({.endpoint = server_.url() + "/v1/"}).value();
  ASSERT_OK(engine.Connect("toy.gguf"));
  EXPECT_EQ(engine.model().name, "toy");
  EXPECT_ERROR(engine.Connect("third.gguf"), "--served-model: other, toy");
}

}  // namespace
}  // namespace assay::audit
