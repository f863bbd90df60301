#include "verify/suite.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

absl::StatusOr<Suite> SuiteFrom(const std::string& text) {
  return ReadSuite(TempDir().Write("suite.toml", text));
}

TEST(Suite, ReadsTheSameFromWindows) {
  const std::string clean =
      "[[case]]\nname = 'story'\nprompt = \"\"\"\none\ntwo\"\"\"\n\n"
      "[[case]]\nprompt = '''\none\ntwo'''\n\n"
      "[[case]]\ntokens = [1, 2]\nreply_length = 3\n";
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}})}) {
    ASSERT_OK_AND_ASSIGN(const Suite suite, SuiteFrom(text));
    ASSERT_EQ(suite.cases.size(), 3);
    EXPECT_EQ(suite.cases[0].name, "story");
    EXPECT_EQ(suite.cases[0].prompt_text, "one\ntwo");
    EXPECT_EQ(suite.cases[1].prompt_text, "one\ntwo");
    EXPECT_EQ(suite.cases[2].name, "case-3");
    EXPECT_EQ(suite.cases[2].prompt, (Tokens{1, 2}));
    EXPECT_EQ(suite.cases[2].reply_length, 3);
  }
}

TEST(Suite, FaultsNameTheLine) {
  EXPECT_ERROR(SuiteFrom(""), "no [[case]]");
  EXPECT_ERROR(SuiteFrom(absl::StrJoin(std::vector<std::string>(300000, "a"), ".") + " = 1"),
               "line 1 has more");
  EXPECT_ERROR(SuiteFrom("[case]\nprompt = 'a'"), "line 1: \"case\" is not a [[case]] table");
  EXPECT_ERROR(SuiteFrom("[[case]]\nPrompt = 'a'"), "line 2: unknown key \"Prompt\"");
  EXPECT_ERROR(SuiteFrom("[[case]]\nprompt = hello"), "line 2");
  EXPECT_ERROR(SuiteFrom("[[case]]\ntokens = [1, -2]"), "line 2: a token id must be");
  EXPECT_ERROR(SuiteFrom("[[case]]\ntokens = [1]\nprompt = 'a'"), "needs one of prompt");
  EXPECT_ERROR(SuiteFrom("[[case]]\ntokens = [1]\nreply_length = 0"), "line 3");
  EXPECT_ERROR(SuiteFrom("case = [{name='a', prompt=''}, {name='a', prompt=''}]"), "two cases");
}

}  // namespace
}  // namespace assay
