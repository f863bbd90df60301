#include <gmock/gmock.h>

#include <atomic>
#include <chrono>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/files.h"
#include "tests/support/loopback_server.h"
#include "tests/support/run_tool.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kKey = "key-1234567890";

std::string Completion(const std::string& text) {
  return Response(200, "", R"({"choices":[{"text":")" + text + R"(","finish_reason":"length"}]})");
}

MATCHER_P2(Gives, code, text, "") {
  return arg.exit_code == code && absl::StrContains(arg.out + arg.err, text);
}

class AuditToolTest : public testing::Test {
 protected:
  ToolResult Audit(std::vector<std::string> flags = {}, const std::string& endpoint = "") {
    flags.insert(flags.begin(), {"audit", FixturePath("goldens/hybrid.gguf"), "--endpoint",
                                 endpoint.empty() ? server_.url() + "/v1" : endpoint, "--suite",
                                 suite_, "--device", "cpu"});
    return RunTool("gguf-verify", flags, {absl::StrCat("ASSAY_API_KEY=", kKey, "\r\n")});
  }

  TempDir dir_;
  std::string suite_ = dir_.Write("suite.toml", R"([[case]]
name = "first"
prompt = "Once upon"
[[case]]
name = "second"
prompt = "She said"
)");
  // Of the cases. Other requests get a plain answer.
  std::function<std::string()> answer_ = [] { return Completion(" a time"); };
  LoopbackServer server_{[this](const std::string& request) {
    if (absl::StartsWith(request, "GET")) return Response(404, "");
    return absl::StrContains(request, "It was") ? Completion(" a") : answer_();
  }};
};

TEST_F(AuditToolTest, NamesEachFaultOfAServer) {
  const std::string whole = Completion("text");
  const std::string stream = "HTTP/1.1 200 OK\r\n\r\ndata: {\"choices\":[{\"text\":\"a\"}]}\n\n";
  const std::pair<std::string, std::string> faults[] = {
      {"", "dropped: first"},
      {whole.substr(0, whole.size() - 5), "dropped: first"},
      {stream, "dropped: first"},
      {stream + "data: {\"error\":{\"message\":\"no memory\"}}\n\n", "holds an error: no memory"},
      {Response(500, "", R"({"error":{"message":"no slot"}})"),
       "error-reply: second: HTTP 500: no slot"},
      {Response(200, "", "<html>\n"), "malformed: first"}};
  for (const auto& fault : faults) {
    answer_ = [&] { return fault.first; };
    EXPECT_THAT(Audit(), Gives(3, fault.second));
  }
}

TEST_F(AuditToolTest, AHangEndsTheAudit) {
  answer_ = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    return Completion("late");
  };
  EXPECT_THAT(Audit({"--timeout", "1", "--junit", dir_.Path("report.xml")}),
              AllOf(Gives(3, "hang: first: no whole reply came in 1 s"), Gives(3, "not run")));
  EXPECT_THAT(Contents(dir_.Path("report.xml")), HasSubstr("<error message=\"hang: "));
}

TEST_F(AuditToolTest, AnEnginesWordsStayTextAndLoseTheKey) {
  const std::string words = absl::StrCat(R"(\u001b[2J</failure>)", kKey);
  for (const std::string& response :
       {Completion(words), Response(401, "", R"({"error":")" + words + "\"}")}) {
    answer_ = [&] { return response; };
    for (const char* form : {"--json", "--no-stream"}) {
      const ToolResult result = Audit({form, "--force", "--junit", dir_.Path("report.xml")});
      EXPECT_NE(result.exit_code, 0);
      const std::string xml = Contents(dir_.Path("report.xml"));
      EXPECT_THAT(result.out + result.err + xml, Not(testing::ContainsRegex("\x1b|1234567890")));
      EXPECT_THAT(xml, Not(HasSubstr("2J</failure>")));
    }
  }
  EXPECT_THAT(server_.TakeRequests(), Each(HasSubstr(absl::StrCat("Bearer ", kKey, "\r\n"))));
}

TEST_F(AuditToolTest, FollowsNoRedirectToAnotherServer) {
  LoopbackServer other([](const std::string& /*request*/) { return Completion("a"); });
  answer_ = [&] { return Response(307, "Location: " + other.url() + "/v1/completions\r\n"); };
  EXPECT_THAT(Audit(), Gives(3, "its redirect is not followed"));
  EXPECT_THAT(other.TakeRequests(), IsEmpty());
}

TEST_F(AuditToolTest, RecordsRepliesAndComparesThem) {
  const std::string file = dir_.Path("responses.json");
  ASSERT_THAT(Audit({"--no-reference", "--record", file}), Gives(0, "PASS"));
  // The list of models, the first request, and a warm-up and two runs of each case.
  EXPECT_EQ(server_.TakeRequests().size(), 8);
  EXPECT_THAT(Audit({"--no-reference", "--record", file}), Gives(2, "--force"));
  const std::string recorded = Contents(file);
  const auto compare = [&](const std::string& text) {
    return Audit({"--no-reference", "--compare", dir_.Write("other.json", text)});
  };
  EXPECT_THAT(compare("\xEF\xBB\xBF" + absl::StrReplaceAll(recorded, {{"\n", "\r\n"}})),
              Gives(0, "PASS"));
  EXPECT_THAT(compare(absl::StrReplaceAll(recorded, {{"time", "tame"}})),
              Gives(2, "response_hash"));
  EXPECT_THAT(compare(absl::StrReplaceAll(recorded, {{": 1,", ": 2,"}})),
              Gives(2, "\"version\" is 2"));
  EXPECT_THAT(compare(Contents(FixturePath("goldens/hybrid.json"))), Gives(2, "assay-golden"));

  answer_ = [] { return Completion(" a tide"); };
  EXPECT_THAT(compare(recorded), Gives(1, R"(from byte 5 of turn 1: "me" against "de")"));
  suite_ = dir_.Write("suite.toml", absl::StrReplaceAll(Contents(suite_), {{"She", "He"}}));
  EXPECT_THAT(compare(recorded), Gives(2, "\"second\" was recorded from another request"));
}

TEST_F(AuditToolTest, ReadsTheFirstVersionOfARecording) {
  const std::string file = dir_.Write("responses.json", R"({
    "format": "assay-responses", "version": 1, "served_model": "model.gguf", "cases": [
      {"name": "first", "request_hash": "d3d63389a739a320", "response_hash": "79ee06521adb77b2",
       "replies": [" his son, and his son was in the case, and"], "tokens_per_second": 485.7}]})");
  suite_ = dir_.Write("suite.toml", "[[case]]\nname = 'first'\nprompt = 'Once upon'");
  answer_ = [] { return Completion(" his son, and his son was in the case, and"); };
  EXPECT_THAT(Audit({"--no-reference", "--compare", file}), Gives(0, "485.7"));
}

TEST_F(AuditToolTest, ARefusedKeyEndsTheAuditAtOnce) {
  LoopbackServer locked([](const std::string& request) {
    return Response(absl::StartsWith(request, "GET") ? 200 : 401, "", "{}");
  });
  EXPECT_THAT(Audit({}, locked.url()), Gives(3, "HTTP 401"));
  EXPECT_EQ(locked.TakeRequests().size(), 2);
}

TEST_F(AuditToolTest, OnlyTheWarmUpMayDiffer) {
  std::atomic<int> count = 0;
  answer_ = [&] { return Completion(count++ % 3 == 0 ? "cold" : "warm"); };
  EXPECT_THAT(Audit({"--no-reference", "--repeat", "2"}), Gives(0, "PASS"));
  const std::string file = dir_.Path("responses.json");
  EXPECT_THAT(Audit({"--no-reference", "--warm-up", "0", "--record", file}),
              Gives(1, "unstable: first"));
  EXPECT_FALSE(Exists(file));
}

TEST_F(AuditToolTest, ScoresRepliesUnderTheModel) {
  answer_ = [] { return Completion("qzx qzx"); };
  EXPECT_THAT(Audit(), Gives(1, "wrong-token: first"));
  answer_ = [] { return Completion(""); };
  EXPECT_THAT(Audit(), Gives(1, "empty: first"));
}

TEST_F(AuditToolTest, RefusesBadOptionsBeforeAnyRequest) {
  const std::string host = server_.url().substr(std::string("http://").size());
  EXPECT_THAT(Audit({}, host), Gives(2, "is not a URL"));
  EXPECT_THAT(Audit({}, "http://me:hidden@" + host),
              AllOf(Gives(2, "password"), Not(Gives(2, "hidden"))));
  EXPECT_THAT(Audit({"--param", "stop=word"}), Gives(2, "NAME=JSON"));
  EXPECT_THAT(Audit({"--max-margin", "nan"}), Gives(2, "is not a number"));
  EXPECT_THAT(Audit({"--api-key-env", "NO_SUCH_VARIABLE"}), Gives(2, "names no variable"));
  EXPECT_THAT(Audit({"--force", "--junit", suite_}), Gives(2, suite_));
  EXPECT_THAT(RunTool("gguf-verify", {"audit", "model.gguf"}), Gives(2, "--endpoint"));
  EXPECT_THAT(server_.TakeRequests(), IsEmpty());
}

TEST_F(AuditToolTest, RefusesACaseThatCannotBeSentBeforeItRunsAny) {
  suite_ = dir_.Write("suite.toml", Contents(suite_) + "[[case]]\ntokens = [5000]\n");
  EXPECT_THAT(Audit(), Gives(2, "token 5000 is not in the vocabulary"));
  EXPECT_THAT(server_.TakeRequests(), Each(Not(HasSubstr("Once upon"))));
}

TEST_F(AuditToolTest, AddsAndRemovesMembersOfRequests) {
  Audit({"--param", "top_k=1", "--param", "think=null"});
  EXPECT_THAT(server_.TakeRequests().back(),
              AllOf(HasSubstr(R"("top_k":1)"), Not(HasSubstr("think"))));
}

}  // namespace
}  // namespace assay
