#include "quantize/arguments.h"

#include "tests/support/status_matchers.h"

namespace assay {
namespace {

std::string Parsed(const std::vector<std::string>& words) {
  const absl::StatusOr<Arguments> result = ParseArguments(words);
  if (!result.ok()) return result.status().ToString();
  return absl::StrCat(result->output, "|", result->preset ? result->preset->name : "", "|",
                      result->threads.value_or(-1));
}

TEST(Arguments, TellsWhichWereLeftOut) {
  EXPECT_EQ(Parsed({}), "||-1");
  EXPECT_EQ(Parsed({"out.gguf"}), "out.gguf||-1");
  EXPECT_EQ(Parsed({"hybrid"}), "|hybrid|-1");
  EXPECT_EQ(Parsed({"15", "8"}), "|Q4_K_M|8");
  EXPECT_EQ(Parsed({"out.gguf", "8"}), "out.gguf|Q5_0|-1");
  EXPECT_EQ(Parsed({"out", "q8_0"}), "out|Q8_0|-1");
  EXPECT_EQ(Parsed({"out", "7", "-1"}), "out|Q8_0|0");
}

TEST(Arguments, NameTheDefaultOutputAsLlamaQuantizeDoes) {
  EXPECT_EQ(ParseArguments({"q4_k_m"})->preset_name, "Q4_K_M");
  EXPECT_EQ(ParseArguments({"q4_k"})->preset_name, "Q4_K");
  EXPECT_EQ(ParseArguments({"15"})->preset_name, "Q4_K");
  EXPECT_EQ(ParseArguments({"7"})->preset_name, "Q8_0");
}

TEST(Arguments, NeverTakesAMisspeltPresetForAFile) {
  EXPECT_ERROR(ParseArguments({"Q4_KM"}), "unknown preset 'Q4_KM'");
  EXPECT_ERROR(ParseArguments({"Q4_KM", "8"}), "unknown preset 'Q4_KM'");
  EXPECT_ERROR(ParseArguments({"Q4_K_M", "out.gguf"}), "OUT comes before PRESET");
  EXPECT_ERROR(ParseArguments({"Q4_K_M", "2", "3"}), "unexpected argument '3'");
}

}  // namespace
}  // namespace assay
