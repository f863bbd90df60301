#include "verify/audit/reply.h"

#include "absl/strings/str_replace.h"
#include "base/split_mix.h"
#include "tests/support/status_matchers.h"

namespace assay::audit {
namespace {

using testing::ElementsAre;

absl::StatusOr<EngineReply> Read(absl::string_view body, size_t part = 1 << 20) {
  ReplyReader reader;
  for (size_t at = 0; at < body.size(); at += part) {
    ASSAY_RETURN_IF_ERROR(reader.Add(body.substr(at, part), static_cast<double>(at)));
  }
  return reader.Finish(static_cast<double>(body.size()));
}

constexpr absl::string_view kChatStream = R"(: keep-alive

data: {"choices":[{"delta":{"role":"assistant","content":null}}],"prompt_token_ids":[1,2]}

data: {"choices":[{"delta":{"reasoning_content":"Hm","reasoning":"Hm"},"token_ids":[7]}]}

event: message
data:{"choices":[{"delta":{"content":"é"},"token_ids":[8],"finish_reason":"stop",
data: "logprobs":{"content":[{"id":8,"token":"?","bytes":[195,169],"logprob":-1,
data: "top_logprobs":[{"token":"token_id:8","logprob":-1},{"token":"x","logprob":-2}]}]}}]}

data: {"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":3}}

data: [DONE]

)";

TEST(ReplyReaderTest, ReadsAStreamHoweverItIsCut) {
  for (const char* newline : {"\n", "\r\n"}) {
    for (size_t part = 1; part < 40; ++part) {
      ASSERT_OK_AND_ASSIGN(const EngineReply reply,
                           Read(absl::StrReplaceAll(kChatStream, {{"\n", newline}}), part));
      EXPECT_EQ(reply.reasoning + "|" + reply.text + "|" + reply.finish_reason, "Hm|é|stop");
      EXPECT_THAT(reply.prompt_ids, ElementsAre(1, 2));
      EXPECT_THAT(reply.reply_ids, ElementsAre(7, 8));
      EXPECT_EQ(reply.reply_tokens, 3);
      EXPECT_LT(reply.first_text_seconds, reply.last_text_seconds);
      ASSERT_EQ(reply.chosen.size(), 1);
      EXPECT_EQ(reply.chosen[0].token.bytes, "é");
      EXPECT_EQ(reply.chosen[0].likeliest.at(0).id, 8);
      EXPECT_EQ(reply.chosen[0].likeliest.at(1).bytes, "x");
    }
  }
}

TEST(ReplyReaderTest, ReadsAWholeCompletionWithColumnsOfLogprobs) {
  ASSERT_OK_AND_ASSIGN(const EngineReply reply, Read(R"( {"choices":[{"text":"a)"
                                                     "\xC3"
                                                     R"(","logprobs":{
      "tokens":["a"],"token_logprobs":[-0.5],"top_logprobs":[{"a":-0.5,"token_id:4":-3}]}}],
      "usage":{"prompt_tokens":0,"completion_tokens":0}})"));
  EXPECT_EQ(reply.text, "a\uFFFD");
  EXPECT_FALSE(reply.prompt_tokens || reply.reply_tokens);
  EXPECT_EQ(reply.chosen.at(0).token.logprob, -0.5);
  EXPECT_EQ(reply.chosen.at(0).likeliest.at(1).id, 4);
}

TEST(ReplyReaderTest, AStreamThatBreaksOffIsNoReply) {
  const size_t first = kChatStream.find("data: {") + 7;
  const size_t finish = kChatStream.find("]}}]}") + 5;
  for (size_t size = first; size < finish; ++size) {
    EXPECT_TRUE(absl::IsDataLoss(Read(kChatStream.substr(0, size)).status())) << size;
  }
}

TEST(ReplyReaderTest, FindsErrorsWithinASuccessfulResponse) {
  for (const char* body :
       {R"({"error":{"message":"bad error"}})", R"(data: {"error":"bad error"})",
        "error: {\"message\":\"bad error\"}\n\n", R"({"choices":[{"finish_reason":"error"}]})",
        R"(data: {"choices":[{"text":"Internal error: x","finish_reason":"stop"}]})"}) {
    EXPECT_TRUE(absl::IsAborted(Read(body).status())) << body;
    EXPECT_ERROR(Read(body), "error");
  }
}

TEST(ReplyReaderTest, RefusesOtherBodies) {
  EXPECT_ERROR(Read("<html>\n"), "neither JSON nor an event stream");
  EXPECT_ERROR(Read("<html>"), "neither JSON nor an event stream");
  EXPECT_ERROR(Read("{}"), "no choices");
  EXPECT_FALSE(Read("{\"a\":" + std::string(100'000, '[')).ok());
  EXPECT_ERROR(Read("{" + std::string(ReplyReader::kMaxBytes, ' ')), "more than 64");
}

TEST(ReplyReaderTest, DamagedStreamsGiveUtf8OrAnError) {
  SplitMix random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string body(kChatStream);
    body[random.Next() % body.size()] = static_cast<char>(random.Next());
    const absl::StatusOr<EngineReply> reply = Read(body);
    EXPECT_TRUE(!reply.ok() || AsUtf8(reply->text) == reply->text);
  }
}

}  // namespace
}  // namespace assay::audit
