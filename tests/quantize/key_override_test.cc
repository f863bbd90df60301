#include "quantize/key_override.h"

#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(KeyOverride, KeepsEveryValueAsItIsWritten) {
  const std::string long_text(300, 'x');
  const std::pair<std::string, Value> cases[] = {{"int:7", uint32_t{7}},
                                                 {"int:-7", int32_t{-7}},
                                                 {"INT:5000000000", int64_t{5'000'000'000}},
                                                 {"float:1e-5", 1e-5F},
                                                 {"bool:True", true},
                                                 {"str:", std::string()},
                                                 {"str:a=b: c", std::string("a=b: c")},
                                                 {"str:" + long_text, long_text}};
  for (const auto& [text, value] : cases) {
    ASSERT_OK_AND_ASSIGN(const Metadata::Entry entry, ParseKeyOverride("a.b=" + text));
    EXPECT_TRUE((entry == Metadata::Entry{"a.b", value})) << text;
  }
}

TEST(KeyOverride, NamesTheCauseOfAMistake) {
  for (const char* text : {"a", "a=1", "a=str", "=int:1", "a=u32:1"}) {
    EXPECT_ERROR(ParseKeyOverride(text), "expected KEY=TYPE:VALUE");
  }
  for (const char* text : {"a=int:1.5", "a=int:", "a=float:1,5", "a=float:1e99", "a=bool:2"}) {
    EXPECT_ERROR(ParseKeyOverride(text), "is not a valid");
  }
  EXPECT_ERROR(ParseKeyOverride("split.count=int:2"), "the writer sets that key");
}

}  // namespace
}  // namespace assay
