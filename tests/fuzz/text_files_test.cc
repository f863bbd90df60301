// What users write or edit by hand.
#include "edit/key_edits.h"
#include "gguf/writer.h"
#include "inspect/hash/manifest.h"
#include "quantize/recipe.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/files.h"
#include "tests/support/memory_source.h"
#include "tests/support/status_matchers.h"
#include "verify/golden.h"
#include "verify/suite.h"

namespace assay {
namespace {

TEST(Fuzz, Recipes) {
  const std::string sample = R"(preset = "Q4_K_M"
[[rule]]
role = ["attn_v", "experts"]
layers = ["0..3, -2..", 5]
type = "Q6_K"
[[rule]]
pattern = "blk\\.[0-9]+\\.ffn"
layers = "2-7"
type = "q8_0"
)";
  Fuzz({sample}, MutateText, 1000, [](absl::string_view input) {
    ASSAY_ASSIGN_OR_RETURN(const Recipe recipe, ParseRecipe(input));
    for (const RecipeRule& rule : recipe.rules) {
      ASSAY_RETURN_IF_ERROR(CheckLayerRanges(rule.layers, 8));
      if (rule.pattern) ASSAY_RETURN_IF_ERROR(rule.pattern->Matches("blk.1.ffn_up").status());
    }
    return absl::OkStatus();
  });
}

TEST(Fuzz, TomlThatNestsDeeperThanAStack) {
  std::string key = "a";
  for (int i = 0; i < 9000; ++i) key += ".a";
  std::string text = "a = 1";
  for (int i = 0; i < 100; ++i) text = absl::StrCat(key, " = [\n{", text, "}]");
  EXPECT_ERROR(ParseRecipe(text), "line 2: keys nest too deep");
}

TEST(Fuzz, Suites) {
  const std::string sample = R"([[case]]
name = "a"
prompt = "It was"
reply_length = 4
[[case]]
tokens = [1, {repeat = 2, tokens = [2, 3]}]
temperature = 0.5
[[case]]
messages = [{role = "user", content = ["a", {repeat = 3, text = "b"}]}]
expect = ["c", 4]
)";
  const TempDir dir;
  Fuzz({sample}, MutateText, 500, [&](absl::string_view input) {
    ASSAY_ASSIGN_OR_RETURN(const Suite suite, ReadSuite(Rewrite(dir, "suite", input)));
    EXPECT_FALSE(suite.cases.empty());
    for (const SuiteCase& each : suite.cases) {
      EXPECT_EQ(each.prompt_text.has_value() + !each.prompt.empty() + !each.messages.empty(), 1);
    }
    return absl::OkStatus();
  });
}

TEST(Fuzz, Goldens) {
  const Golden sample = {
      .arithmetic = 1,
      .model = {{{"general.architecture", "llama"}}, {{"w", "00 F32 4"}}},
      .tokenizer = TokenizerSample{"a", {7}},
      .cases = {{"a", "hi", {1, 2, 3}, "ho", {4}, "ab", {{0, 1, "cd"}, {2, 2}}}}};
  Fuzz({FormatGolden(sample)}, MutateText, 500, [](absl::string_view input) {
    ASSAY_ASSIGN_OR_RETURN(const Golden golden, ParseGolden(input));
    const absl::StatusOr<Golden> again = ParseGolden(FormatGolden(golden));
    EXPECT_TRUE(again.ok() && *again == golden) << again.status();
    return absl::OkStatus();
  });
}

TEST(Fuzz, TokenLists) {
  const TempDir dir;
  Fuzz({"1 22\t333\r\n0\n"}, MutateText, 300, [&](absl::string_view input) {
    ASSAY_ASSIGN_OR_RETURN(const Tokens tokens, ReadTokenFile(Rewrite(dir, "ids", input)));
    EXPECT_THAT(tokens,
                testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::Ge(0))));
    return absl::OkStatus();
  });
}

TEST(Fuzz, HashManifests) {
  const TempDir dir;
  MemorySource source;
  source.AddF32("w", {1}, std::vector<float>{1});
  ASSERT_OK(WriteGguf(source, dir.Path("m.gguf")));
  ASSERT_OK_AND_ASSIGN(const auto model, GgufReader::Open(dir.Path("m.gguf")));
  std::string sample;
  for (const AlgorithmInfo& info : kAlgorithms) {
    const std::string digest(info.length, 'a');
    absl::StrAppend(&sample, ManifestLine({info.algorithm, "w", digest}, "a/m.gguf"), "\n",
                    ManifestLine({info.algorithm, std::nullopt, digest}, "a/m.gguf"), "\n");
  }
  Fuzz({sample}, MutateText, 1000, [&](absl::string_view input) {
    ASSAY_ASSIGN_OR_RETURN(const auto hashes, ParseManifest(input, "m.gguf", model->index()));
    EXPECT_FALSE(hashes.empty());
    for (const Hash& hash : hashes) {
      EXPECT_EQ(hash.digest.size(), kAlgorithms[static_cast<int>(hash.algorithm)].length);
    }
    return absl::OkStatus();
  });
}

TEST(Fuzz, KeyEdits) {
  Fuzz({"a=u8: 7", "a=f32[]: [1.5, 2]", R"(a=string[][]: [["b"], []])", "a = text"}, MutateText,
       500, [](absl::string_view input) {
         Metadata metadata;
         ASSAY_RETURN_IF_ERROR(ApplyKeyEdits({{std::string(input)}}, metadata));
         EXPECT_OK(GgufFileSize(metadata, {}));
         return absl::OkStatus();
       });
}

}  // namespace
}  // namespace assay
