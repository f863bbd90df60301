#include "base/cli.h"

#include "tests/support/status_matchers.h"

namespace assay {
namespace {

class Cli : public testing::Test {
 protected:
  int Run(std::vector<const char*> words, const absl::Status& outcome = absl::OkStatus()) {
    Tool tool("tool", "");
    Command go = tool.AddSubcommand("go", "");
    go.Add("--count", &count_, "", 1, 100);
    go.AddSize("--size", &size_, "");
    go.AddChoice("--type", &type_, {"bf16", "f32"}, "");
    go.Add("--tag", &tags_, "");
    go.Add("REST", &rest_, "");
    go.OnRun([&] { return outcome; });
    words.insert(words.begin(), "tool");
    testing::internal::CaptureStderr();
    const int code = tool.Main(static_cast<int>(words.size()), words.data());
    error_ = testing::internal::GetCapturedStderr();
    return code;
  }

  int count_ = 0;
  int64_t size_ = 0;
  std::string type_;
  std::vector<std::string> tags_;
  std::vector<std::string> rest_;
  std::string error_;
};

TEST_F(Cli, FillsItsTargets) {
  ASSERT_EQ(Run({"go", "--count", "010", "--size=2K", "--type", "BF16", "--tag", "a", "x", "--tag",
                 "[b,c]", "y"}),
            0)
      << error_;
  EXPECT_EQ(count_, 10);
  EXPECT_EQ(size_, 2000);
  EXPECT_EQ(type_, "bf16");
  EXPECT_THAT(tags_, testing::ElementsAre("a", "[b,c]"));
  EXPECT_THAT(rest_, testing::ElementsAre("x", "y"));
}

TEST_F(Cli, BadUsageExitsWithTwoAndSaysWhatWouldDo) {
  EXPECT_EQ(Run({}), 2);
  EXPECT_EQ(Run({"go", "--nonsense"}), 2);
  EXPECT_EQ(Run({"go", "--count", "0"}), 2);
  EXPECT_THAT(error_, testing::HasSubstr("from 1 to 100; see tool go --help"));
}

TEST_F(Cli, TheKindOfErrorPicksTheExitCode) {
  EXPECT_EQ(Run({"go"}, CheckFailed("differs")), 1);
  EXPECT_EQ(Run({"go"}, Unavailable("no GPU")), 3);
  EXPECT_EQ(Run({"go"}, InvalidInput("bad \x1b name")), 2);
  EXPECT_EQ(error_, "tool: bad \\x1b name\n");
}

}  // namespace
}  // namespace assay
