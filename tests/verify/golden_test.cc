#include "verify/golden.h"

#include "absl/strings/str_replace.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

Golden SmallGolden() {
  return {.arithmetic = 1,
          .options = {true, "affine"},
          .model = {{{"general.architecture", "llama"}}, {{"w", "00ff F32 4"}}},
          .tokenizer = TokenizerSample{"é\n", {7, 8}},
          .cases = {{.name = "a",
                     .prompt_text = "hi",
                     .prompt = Tokens(10, 5),
                     .reply = {6, 7, 8},
                     .response_hash = "ab",
                     .logits = {{0, 1, "cd"}, {2, 9, "ef"}, {10, 11, "01"}}}}};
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

TEST(Golden, RefusesWhatWouldGoUnchecked) {
  EXPECT_ERROR(ParseEdited("\"2-9\"", "\"3-9\""), "must cover positions 0 to 11");
  EXPECT_ERROR(ParseEdited("\"10-11\"", "\"10-12\""), "must cover positions 0 to 11");
  EXPECT_ERROR(ParseEdited("\"2-9\"", "\"9-2\""), "not a range");
  EXPECT_ERROR(ParseEdited("\"tokenizer\"", "\"Tokenizer\""), "is not a known key");
  EXPECT_ERROR(ParseEdited("\"response_hash\"", "\"hash\""), "in case 1 is missing");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[]"), "is empty");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[6, 7.5, 8]"), "must hold token ids");
  EXPECT_ERROR(ParseEdited("[6, 7, 8]", "[6, 4294967303, 8]"), "must hold token ids");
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
