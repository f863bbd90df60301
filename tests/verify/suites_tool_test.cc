// Suites of every kind, through record, run, score and generate.

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "kernels/device.h"
#include "runtime/random_model.h"
#include "tests/support/files.h"
#include "tests/support/run_tool.h"
#include "tests/support/status_matchers.h"
#include "tests/verify/tiny_model.h"
#include "verify/golden.h"
#include "verify/run_reports.h"

namespace assay {
namespace {

using Arguments = std::vector<std::string>;
using testing::AllOf;
using testing::HasSubstr;

class Suites : public testing::Test {
 protected:
  ToolResult Run(const std::string& command, Arguments arguments, int exit_code = 0) const {
    arguments.insert(arguments.begin(), {command, model_});
    ToolResult result = RunTool("gguf-verify", arguments);
    EXPECT_EQ(result.exit_code, exit_code) << result;
    return result;
  }

  Json Report(const std::string& command, Arguments arguments, int exit_code = 0) const {
    arguments.insert(arguments.end(), {"--json", "--device", "cpu"});
    return Json::parse(Run(command, arguments, exit_code).out);
  }

  Golden Record(const std::string& suite, int exit_code = 0) const {
    Report("record", {golden_, "--suite", dir_.Write("suite.toml", suite), "--force"}, exit_code);
    return ReadGolden(golden_).value_or(Golden());
  }

  const TempDir dir_;
  std::string model_ = FixturePath("goldens/moe-hybrid.gguf");
  const std::string golden_ = dir_.Path("golden.json");
  const std::string xml_ = dir_.Path("report.xml");
};

TEST_F(Suites, AGeneratedTurnEntersTheNextPromptAndEqualsGenerate) {
  const Golden golden = Record(R"(
chat_format = "llama2"
reply_length = 9
[[case]]
name = "talk"
temperature = 0.8
top_p = 0.9
seed = 9007199254740993
messages = [{role = "user", content = "a"}, {role = "user", content = "b"},
            {role = "assistant", content = "c"}, {role = "user", content = "d"}])");
  ASSERT_EQ(golden.cases.size(), 2);
  EXPECT_EQ(golden.cases[1].name, "talk/2");
  EXPECT_EQ(golden.cases[1].prompt_text,
            absl::StrCat("<s>[INST] a [/INST] ",
                         absl::StripAsciiWhitespace(golden.cases[0].reply_text.value_or("")),
                         " </s><s>[INST] b [/INST] c </s><s>[INST] d [/INST]"));
  Run("run", {golden_, "--device", "scalar", "--batch", "3"});
  for (const char* draft : {"", "lookup"}) {
    const Json reply = Report("generate", {"--prompt", "a", "--chat-format", "llama2",
                                           "--max-tokens", "9", "--temperature", "0.8", "--top-p",
                                           "0.9", "--seed", "9007199254740993", "--draft", draft});
    EXPECT_EQ(reply.at("response_hash"), golden.cases[0].response_hash);
  }
  dir_.Write("golden.json", absl::StrReplaceAll(Contents(golden_), {{"740993", "740992"}}));
  EXPECT_THAT(Run("run", {golden_, "--no-locate"}, 1).out,
              HasSubstr("the reply differs at its token"));
}

TEST_F(Suites, AChatEndsWithItsTurnAndNoticesAnotherFormat) {
  model_ = dir_.Path("model.gguf");
  MemorySource model = TinyModel(400);
  const auto set = [&](const std::string& key, const Value& value) {
    model.mutable_metadata().Set(key, value);
    ASSERT_OK(WriteGguf(model, model_));
  };
  set("tokenizer.chat_template", "'<|im_start|>' '<|im_end|>'");
  const std::string suite = "[[case]]\nuser = 'a'\nreply_length = 8";
  Tokens reply = Record(suite).cases.at(0).reply;
  set("tokenizer.ggml.eot_token_id", reply.at(5));
  reply.erase(std::ranges::find(reply, reply[5]) + 1, reply.end());
  EXPECT_EQ(Record(suite).cases.at(0).reply, reply);

  set("tokenizer.chat_template", "{# Reworded. #} '<|im_start|>' '<|im_end|>'");
  Report("run", {golden_});
  set("tokenizer.chat_template", "'<|im_start|>system\nHi.<|im_end|>'");
  EXPECT_EQ(Report("run", {golden_}, 1).at("cause"), "tokenizer");
}

TEST_F(Suites, QuestionsAreScoredWithOrWithoutAGolden) {
  const std::string said =
      Record("[[case]]\nprompt = 'It was'\nreply_length = 4").cases.at(0).reply_text.value_or("");
  const std::string cases = "reply_length = 4\n[[case]]\nprompt = 'It was'\nexpect = '''" + said +
                            "'''\n[[case]]\nname = '<\"a&b\">'\nprompt = 'It was'\nexpect = 'ore'\n"
                            "[[case]]\ntokens = [1]";
  Record(cases, 1);
  EXPECT_EQ(Report("run", {golden_}, 1).at("cause"), "score");
  Record("min_score = 0.5\n" + cases);
  EXPECT_EQ(Report("run", {golden_}).at("score").at("share"), 0.5);

  const std::string suite = dir_.Path("suite.toml");
  EXPECT_THAT(Run("score", {suite}).out, HasSubstr("1 of 2 answers are right"));
  EXPECT_THAT(Run("score", {suite, "--min-score", "0.6", "--junit", xml_}, 1).err,
              HasSubstr("60%"));
  EXPECT_THAT(Contents(xml_), AllOf(HasSubstr("failures=\"1\""), HasSubstr("&lt;&quot;a&amp;b")));
  EXPECT_THAT(Run("score", {dir_.Write("none.toml", "[[case]]\nprompt = 'a'")}, 2).err,
              HasSubstr("no case with expect"));
}

TEST_F(Suites, OneCallSweepsEveryCombination) {
  Record("[[case]]\nprompt = 'It was a truth'\nreply_length = 3");
  const Json report = Json::parse(
      Run("run", {golden_, "--device", "scalar, cpu,CPU", "--batch", "1,64", "--placement", "auto",
                  "--placement", "cpu=0-1,scalar=2-5", "--json", "--junit", xml_})
          .out);
  ASSERT_EQ(report.at("setups").size(), 8);
  EXPECT_EQ(report.at("setups")[3].at("name"), "scalar, experts on cpu=0-1,scalar=2-5, batch 1");
  EXPECT_EQ(report.at("setups")[3].at("expert_owners").size(), 2);
  EXPECT_EQ(report.at("checks").size(), 2 + 8);
  EXPECT_THAT(Contents(xml_),
              HasSubstr("<testsuite name=\"golden on scalar, batch 64\" tests=\"1\""));

  EXPECT_THAT(Run("run", {golden_, "--junit", xml_}, 2).err, HasSubstr("--force"));
  EXPECT_THAT(Run("run", {golden_, "--junit", golden_, "--force"}, 2).err,
              HasSubstr("is an input"));
  EXPECT_THAT(Run("run", {golden_, "--batch", "1,,2"}, 2).err, HasSubstr("not a whole number"));
  EXPECT_EQ(Run("run", {golden_, "--device", "cpu,cuda:99", "--junit", xml_, "--force"}, 3).out,
            "");
  EXPECT_THAT(Contents(xml_), HasSubstr("errors=\"1\""));
}

TEST_F(Suites, OneCallSweepsTheCpuAnd_cuda) {
  if (const auto gpu = OpenDevice("cuda"); !gpu.ok()) GTEST_SKIP() << gpu.status().message();
  Record("temperature = 1\n[[case]]\nprompt = {repeat = 60, text = 'It was a truth. '}");
  EXPECT_THAT(Run("run", {golden_, "--device", "cuda,cpu", "--batch", "7,2048", "--placement",
                          "auto", "--placement", "cuda=0-3,cpu=4-5"})
                  .out,
              HasSubstr("cpu=4-5, batch 7: 1 of 1 cases match"));
}

TEST_F(Suites, APromptPast65536TokensTakesFewBytes) {
  model_ = dir_.Path("model.gguf");
  RandomModel model("llama",
                    {.width = 64, .hidden = 32, .context = 70000, .type = TensorType::kQ8_0}, 1);
  model.Set("attention.sliding_window", uint32_t{16});
  ASSERT_OK(model.Save(model_));
  const Golden golden =
      Record("[[case]]\ntokens = [1, {repeat = 9400, tokens = [2, 3, 5, 7, 11, 13, 17]}, 4]");
  EXPECT_EQ(golden.longest_case(), 65802 + 15);
  EXPECT_LT(Contents(golden_).size(), 32000);

  dir_.Write("golden.json", absl::StrReplaceAll(Contents(golden_), {{"[4]", "[9]"}}));
  const Json failed = Report("run", {golden_, "--no-locate"}, 1);
  EXPECT_EQ(failed.at("cause"), "build");
  EXPECT_THAT(failed.at("checks")[1].at("first_position").get<int>(),
              AllOf(testing::Gt(65790), testing::Le(65801)));
}

TEST_F(Suites, WhatCannotRunIsRefusedByName) {
  const auto error = [&](const std::string& suite) {
    return Run("record", {golden_, "--suite", dir_.Write("suite.toml", "[[case]]\n" + suite)}, 2)
        .err;
  };
  EXPECT_THAT(error("user = 'a'"), HasSubstr("case-1: the model has no chat template"));
  EXPECT_THAT(error("tokens = [{repeat = 3000, tokens = [1]}]"), HasSubstr("do not fit"));
  EXPECT_THAT(error("tokens = [5000]"), HasSubstr("token 5000"));
  EXPECT_FALSE(Exists(golden_));
  EXPECT_THAT(Run("generate", {"--prompt", "a", "--seed", "1"}, 2).err,
              HasSubstr("need a --temperature"));
  ASSERT_OK(WriteGguf(TinyModel(64), dir_.Path("other.gguf")));
  EXPECT_THAT(Run("generate", {"--prompt", "a", "--draft", dir_.Path("other.gguf")}, 2).err,
              HasSubstr("another vocabulary"));
}

TEST(RunReports, NameTheFaultySetupsAndKeepTextAsText) {
  const CheckResult good = {.name = "a"};
  const CheckResult bad = {.name = "\x1b[2J<a>", .problems = {"found \"]]>\xff\uffff\n\""}};
  const RunReport report = {.identity = {{CheckResult::Subject::kModel, "model"}},
                            .setups = {{"cpu", "", 64, {}, {good}}, {"cuda:0", "", 64, {}, {bad}}}};
  EXPECT_THAT(FailureVerdict(report), testing::EndsWith("is faulty on cuda:0, batch 64"));
  EXPECT_THAT(RunText(report), HasSubstr(R"(FAIL  \x1b[2J<a>  found "]]>\xff)"));
  EXPECT_THAT(RunJunit(report, "g"),
              AllOf(HasSubstr(R"(name="\x1b[2J&lt;a&gt;")"),
                    HasSubstr(R"(<failure message="found &quot;]]&gt;\xff\uffff\n&quot;">)")));
}

}  // namespace
}  // namespace assay
