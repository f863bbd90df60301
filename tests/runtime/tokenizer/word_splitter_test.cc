#include "runtime/tokenizer/word_splitter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/tokenizer/pre_tokenizers.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> Words(absl::string_view pre_tokenizer, absl::string_view text) {
  std::vector<std::string> words;
  const WordSplitter splitter =
      WordSplitter::Create(FindPreTokenizer(pre_tokenizer)->patterns).value();
  EXPECT_OK(splitter.Split(text, [&](absl::string_view word) { words.emplace_back(word); }));
  return words;
}

TEST(WordSplitter, AppliesEachPatternToTheWordsOfTheLast) {
  EXPECT_THAT(Words("gpt-2", "it's  42"), ElementsAre("it", "'s", " ", " 42"));
  EXPECT_THAT(Words("smollm", "it's  42"), ElementsAre("it", "'s", "  ", "4", "2"));
  EXPECT_THAT(Words("tekken", "camelCase"), ElementsAre("camel", "Case"));
}

TEST(WordSplitter, KeepsSpacesThatEndAPieceOfDeepSeekLlm) {
  EXPECT_THAT(Words("deepseek-llm", "a  b 12\uff01\n\u4e16\u754c  "),
              ElementsAre("a", " ", " b", " ", "12", "\uff01", "\n", "\u4e16\u754c", "  "));
}

TEST(WordSplitter, TakesWhiteSpaceAsUnicodeDoes) {
  EXPECT_THAT(Words("gpt-2", "!\u180e!\u0085!"), ElementsAre("!\u180e!", "\u0085", "!"));
}

TEST(WordSplitter, IsolatesBytesThatAreNotUtf8) {
  EXPECT_THAT(Words("gpt-2", "x\xed\xa0\x80y\xe2\x96"),
              ElementsAre("x", "\xed\xa0\x80", "y", "\xe2\x96"));
}

TEST(WordSplitter, HandlesLongRuns) {
  for (const char* unit : {" ", " \n", "A", "7", "!", "好", "\u3000", "\u0301", "x\xff"}) {
    std::string text;
    while (text.size() < 100'000) text += unit;
    text += "x";
    for (const PreTokenizer& entry : PreTokenizers()) {
      std::string joined;
      for (const std::string& word : Words(entry.names[0], text)) joined += word;
      EXPECT_TRUE(joined == text) << entry.names[0] << " on " << unit;
    }
  }
}

}  // namespace
}  // namespace assay
