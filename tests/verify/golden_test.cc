#include "verify/golden.h"

#include "absl/strings/str_replace.h"
#include "base/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

Golden SmallGolden() {
  return {.arithmetic = 1,
          .options = {true, "affine"},
          .model = {{{"general.architecture", "llama"}}, {{"w", "00ff F32 4"}}},
          .tokenizer = TokenizerSample{"é\n", {7, 8}, {{"end tokens", "[2]"}}},
          .cases = {{.name = "a",
                     .prompt_text = "hi",
                     .prompt = Tokens(10, 5),
                     .reply_text = "ho",
                     .reply = {6, 7, 8},
                     .response_hash = "ab",
                     .logits = {{0, 1, "cd"}, {2, 9, "ef"}, {10, 11, "01", "abcdef"}},
                     .chat_format = "chatml",
                     .sampling = {0.7, 40, 0.9, 0, 5},
                     .expect = {{"x"}, Expectation::Match::kExact}}},
          .min_score = 0.25};
}

absl::Status ParseEdited(absl::string_view from, absl::string_view to) {
  return ParseGolden(absl::StrReplaceAll(FormatGolden(SmallGolden()), {{from, to}})).status();
}

TEST(Golden, ReadsBackWhatWasWritten) {
  const std::string text = FormatGolden(SmallGolden());
  EXPECT_EQ(ParseGolden(text).value(), SmallGolden());
  EXPECT_EQ(ParseGolden(absl::StrReplaceAll(text, {{"\n", "\r\n\r\n"}, {"\"ab", "\"AB"}})).value(),
            SmallGolden());
}

TEST(Golden, StoresWhatRepeatsOnce) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    Golden golden = SmallGolden();
    GoldenCase& recorded = golden.cases[0];
    std::string text;
    recorded.prompt.clear();
    // Few kinds of item, so that units repeat inside themselves and resemble their neighbours.
    for (int part = random.Int(1, 4); part > 0; --part) {
      const Tokens unit = SeededTokens(random.Int(1, 90), random.Int(1, 3), random.Int(0, 2));
      for (int count = part == 1 ? 5000 : random.Int(1, 3); count > 0; --count) {
        recorded.prompt.insert(recorded.prompt.end(), unit.begin(), unit.end());
        for (const int32_t id : unit) text += std::array{"é", "è", "重"}[id];
      }
    }
    recorded.prompt_text = text;
    recorded.logits = {{0, recorded.positions() - 1, "ab"}};
    const std::string stored = FormatGolden(golden);
    EXPECT_LT(stored.size(), 20000) << round;
    EXPECT_TRUE(ParseGolden(stored).value_or(Golden()) == golden) << round;
  }
}

TEST(Golden, RefusesWhatWouldGoUnchecked) {
  EXPECT_ERROR(ParseEdited("\"2-9\"", "\"3-9\""), "must cover positions 0 to 11");
  EXPECT_ERROR(ParseEdited("\"10-11\"", "\"10-12\""), "must cover positions 0 to 11");
  EXPECT_ERROR(ParseEdited("\"2-9\"", "\"9-2\""), "not a range");
  EXPECT_ERROR(ParseEdited("\"tokenizer\"", "\"Tokenizer\""), "is not a known key");
  EXPECT_ERROR(ParseEdited("\"response_hash\"", "\"hash\""), "in case 1 is missing");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[]"), "is empty");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[6, 7.5, 8]"), "must hold token ids");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[6, 4294967303, 8]"), "must hold token ids");
  EXPECT_ERROR(ParseEdited("[5, ", R"([{"repeat": 99999999, "tokens": [5]}, )"), "past 256 MiB");
  EXPECT_ERROR(ParseEdited("0.9", "9"), "top_p is 9");
  EXPECT_ERROR(ParseEdited("true", "1"), "must be true or false");
  EXPECT_ERROR(ParseEdited("affine", "linear"), "must be signed, plain or affine");
  EXPECT_ERROR(ParseEdited("type_107", "type_108"), "is not a known key");
  EXPECT_ERROR(ParseEdited("\"version\": 1", "\"version\": 2"), "is version 2");
}

TEST(Golden, RefusesOtherFiles) {
  for (const std::string& text : {std::string(), std::string("{}"), std::string("GGUF"),
                                  std::string(100000, '[') + std::string(100000, ']')}) {
    EXPECT_ERROR(ParseGolden(text), "not a golden");
  }
}

}  // namespace
}  // namespace assay
