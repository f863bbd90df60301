#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "runtime/tokenizer/keys.h"
#include "runtime/tokenizer/tokenizer.h"
#include "tests/convert/test_checkpoint.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kTokenizer[] = R"({
  "added_tokens": [{"id": 3, "content": "<s>", "special": true}, {"id": 4, "content": "<think>"}],
  "normalizer": null,
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "ByteLevel", "add_prefix_space": false}]},
  "post_processor": null,
  "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}})";

class Vocabularies : public testing::Test {
 protected:
  // Opens the tokenizer above, with one part of it replaced.
  absl::StatusOr<Metadata> Read(absl::string_view from = "", absl::string_view to = "") {
    folder_.Write("tokenizer.json", absl::StrReplaceAll(kTokenizer, {{from, to}}));
    ASSAY_ASSIGN_OR_RETURN(const auto model, folder_.Open());
    notes_ = model->notes();
    return model->metadata();
  }

  const TestCheckpoint folder_;
  std::vector<std::string> notes_;
};

TEST_F(Vocabularies, ArePaddedToTheEmbedding) {
  ASSERT_OK_AND_ASSIGN(const Metadata metadata, Read());
  ASSERT_OK_AND_ASSIGN(const auto types, metadata.GetInts(keys::kTypes));
  ASSERT_EQ(types.size(), 300);
  EXPECT_THAT(std::vector(types.begin(), types.begin() + 6), ElementsAre(1, 1, 1, 3, 4, 5));
  EXPECT_EQ((*metadata.GetStrings(keys::kTokens).value())[299], "[PAD299]");
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(metadata));
  EXPECT_THAT(tokenizer.Encode("aba<think><s>").value(), ElementsAre(2, 0, 4, 3));
  EXPECT_TRUE(std::ranges::equal(Read(R"(["a", "b"])", R"("a b")")->entries(), metadata.entries()));
}

TEST_F(Vocabularies, LeaveOutAddedTokensWithoutARow) {
  ASSERT_OK(Read("\"id\": 4", "\"id\": 300"));
  EXPECT_THAT(notes_, ElementsAre(HasSubstr("<think>")));
}

TEST_F(Vocabularies, AreIdentifiedByTheirSteps) {
  const auto name = [&](const std::string& step) {
    const std::string list = "\"pretokenizers\": [";
    return Read(list, list + step).value().GetString(keys::kPreTokenizer).value();
  };
  EXPECT_EQ(name(""), "gpt-2");
  EXPECT_EQ(name(R"({"type": "Digits", "individual_digits": true},)"), "smollm");
  EXPECT_EQ(name(R"({"type": "Split", "pattern": {"Regex": "\\p{N}"}, "behavior": "Isolated"},)"),
            "smollm");
}

TEST_F(Vocabularies, RefuseWhatGgufCannotExpress) {
  EXPECT_ERROR(Read("s\": [\n", R"(s": [{"type": "Digits"},)"), "no name for its pre-tokenizer");
  EXPECT_ERROR(Read("s\": [\n", R"(s": [{"type": "Whitespace"},)"), "\"Whitespace\" is not");
  EXPECT_ERROR(Read("\"BPE\"", R"("BPE", "ignore_merges": true)"), "ignore_merges on");
  EXPECT_ERROR(Read("\"BPE\"", R"("BPE", "end_of_word_suffix": "</w>")"), "end_of_word_suffix");
  EXPECT_ERROR(Read("BPE", "Unigram"), "only BPE");
  EXPECT_ERROR(Read("space\": false", "space\": true"), "add_prefix_space");
  EXPECT_ERROR(Read("izer\": null", R"(izer": {"type": "Lowercase"})"), "\"Lowercase\" is not");
  EXPECT_ERROR(Read("\"special\"", "\"rstrip\""), "sets rstrip");
  EXPECT_ERROR(Read("\"ab\": 2", "\"ab\": 300"), "vocab_size is 300");
  EXPECT_ERROR(Read("\"ab\": 2", "\"ab\": 1"), "share id 1");
  EXPECT_ERROR(Read("<think>", "ab"), "tokens 2 and 4 are both");
  EXPECT_ERROR(Read(R"(["a", "b"])", "7"), "merge 0");
  EXPECT_ERROR(Read(R"(["a", "b"])", R"(["b", "a"])"), "does not join two tokens");
}

TEST_F(Vocabularies, TakeSpecialTokensFromTheTokenizerBeforeTheConfig) {
  folder_.Write("config.json", LlamaConfig(R"("bos_token_id": 0, "pad_token_id": -1)"));
  folder_.Write("generation_config.json", R"({"eos_token_id": [5, 4, 6]})");
  folder_.Write("tokenizer_config.json", R"({"bos_token": {"content": "<s>"}, "eos_token": "END",
      "add_bos_token": true,
      "added_tokens_decoder": {"5": {"content": "END"}, "6": {"content": "<|im_end|>"}}})");
  ASSERT_OK_AND_ASSIGN(const Metadata metadata, Read());
  EXPECT_FALSE(metadata.Has(keys::kPadding));
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(metadata));
  EXPECT_THAT(tokenizer.Encode("aEND").value(), ElementsAre(3, 0, 5));
  for (const int token : {3, 4, 5, 6, 7}) {
    EXPECT_EQ(tokenizer.EndsGeneration(token), token >= 4 && token <= 6) << token;
  }
}

TEST_F(Vocabularies, TakeChatTemplatesFromFilesBeforeSettings) {
  folder_.Write("tokenizer_config.json", R"({"chat_template": [
      {"name": "default", "template": "one"}, {"name": "tool use", "template": "two"}]})");
  ASSERT_OK_AND_ASSIGN(const Metadata listed, Read());
  EXPECT_EQ(listed.GetString("tokenizer.chat_template").value(), "one");
  EXPECT_EQ(listed.GetString("tokenizer.chat_template.tool_use").value(), "two");
  folder_.Write("chat_template.jinja", "\ufeffthree\r\n");
  EXPECT_EQ(Read()->GetString("tokenizer.chat_template").value(), "three\n");
}

TEST_F(Vocabularies, InOtherFormsAreRefused) {
  folder_.Write("vocab.json", "{}");
  EXPECT_ERROR(folder_.Open(), "only vocab.json");
  folder_.Write("tokenizer.model", "\x0a\x7f");
  EXPECT_ERROR(folder_.Open(), "tokenizer.model: it is damaged");
  folder_.Write("tokenizer.model", "\x12\x02\x18\x01");
  EXPECT_ERROR(folder_.Open(), "only SentencePiece's BPE");
}

}  // namespace
}  // namespace assay
