#include "base/json.h"

#include <gtest/gtest.h>

#include "absl/strings/str_split.h"

namespace assay {
namespace {

TEST(FormatJson, FillsLinesAndReadsBack) {
  const Json json = {{"list", std::vector<int>(200, 12345)},
                     {"nested", {{{"a", 1}, {"b", "\x1bé"}}, Json::array()}}};
  const std::string text = FormatJson(json);
  EXPECT_EQ(Json::parse(text), json);
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  EXPECT_LT(lines.size(), 30);
  for (const std::string& line : lines) EXPECT_LE(line.size(), 100);
}

TEST(FormatJson, IsAsciiWhateverTheBytes) {
  EXPECT_EQ(FormatJson("\xff\xc2\x9b"), "\"\\ufffd\\u009b\"\n");
}

}  // namespace
}  // namespace assay
