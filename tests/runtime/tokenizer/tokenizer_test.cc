#include "runtime/tokenizer/tokenizer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/random.h"
#include "runtime/tokenizer/keys.h"
#include "runtime/tokenizer/pre_tokenizers.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Strings = std::vector<std::string>;

constexpr EncodeOptions kPlain = {.add_special = false, .parse_special = false};

// Tokens 0 to 4 are special, and the bytes follow.
Metadata MakeVocabulary(const char* model, const Strings& bytes, const Strings& words) {
  Strings tokens = {"<unk>", "<s>", "</s>", "<|im_end|>", "<s>x"};
  std::vector<int32_t> types = {2, 3, 3, 3, 4};
  tokens.insert(tokens.end(), bytes.begin(), bytes.end());
  tokens.insert(tokens.end(), words.begin(), words.end());
  types.resize(tokens.size(), 1);
  Metadata metadata;
  metadata.Set(keys::kModel, model);
  metadata.Set(keys::kTokens, tokens);
  metadata.Set(keys::kTypes, types);
  metadata.Set(keys::kBos, uint32_t{1});
  metadata.Set(keys::kEos, uint32_t{2});
  return metadata;
}

Metadata MakeBpe(const std::string& pre_tokenizer = "gpt-2") {
  Strings bytes;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const int code = byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173 ? spare++ : byte;
    bytes.push_back(code < 128 ? std::string{static_cast<char>(code)}
                               : std::string{static_cast<char>(0xc0 | code >> 6),
                                             static_cast<char>(0x80 | (code & 63))});
  }
  Metadata metadata = MakeVocabulary("gpt2", bytes, {"bc", "ab", "aa", "Ġa", "aaaa", "abc", "12"});
  metadata.Set(keys::kPreTokenizer, pre_tokenizer);
  metadata.Set(keys::kMerges, Strings{"b c", "a b", "a a", "Ġ a", "aa aa", "1 2"});
  return metadata;
}

Metadata MakeSentencePiece() {
  Strings bytes(256);
  for (int byte = 0; byte < 256; ++byte) bytes[byte] = absl::StrFormat("<0x%02X>", byte);
  Metadata metadata = MakeVocabulary("llama", bytes, {"▁", "a", "b", "c", "ab", "bc", "c▁", "aa"});
  std::vector<float> scores(5 + 256 + 4);
  scores.insert(scores.end(), {-2, -1, -3, -4});
  metadata.Set(keys::kScores, scores);
  return metadata;
}

Strings Pieces(const Metadata& metadata, absl::string_view text, EncodeOptions options = {}) {
  const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::Load(metadata);
  if (!tokenizer.ok()) return {tokenizer.status().ToString()};
  Strings pieces;
  const std::vector<int32_t> tokens = tokenizer->Encode(text, options).value();
  for (const int32_t token : tokens) pieces.emplace_back(tokenizer->Piece(token));
  return pieces;
}

TEST(ByteBpe, MergesByRankAndThenFromTheLeft) {
  EXPECT_THAT(Pieces(MakeBpe(), "abc"), ElementsAre("a", "bc"));
  EXPECT_THAT(Pieces(MakeBpe(), "aaaaaaa a"), ElementsAre("aaaa", "aa", "a", " a"));
  EXPECT_THAT(Pieces(MakeBpe(), ""), IsEmpty());
}

TEST(ByteBpe, FollowsItsPreTokenizer) {
  EXPECT_THAT(Pieces(MakeBpe("gpt-2"), "12"), ElementsAre("12"));
  EXPECT_THAT(Pieces(MakeBpe("qwen2"), "12"), ElementsAre("1", "2"));
  EXPECT_THAT(Pieces(MakeBpe("llama-bpe"), "abc"), ElementsAre("<s>", "abc"));
  EXPECT_THAT(Pieces(MakeBpe("smaug-bpe"), "abc"), ElementsAre("a", "bc"));
}

TEST(ByteBpe, ComposesCharactersOnlyIfAsked) {
  Metadata metadata = MakeBpe();
  EXPECT_THAT(Pieces(metadata, "e\u0301"), ElementsAre("e", "\xcc", "\x81"));
  metadata.Set(keys::kNfc, true);
  EXPECT_THAT(Pieces(metadata, "e\u0301"), ElementsAre("\xc3", "\xa9"));
}

TEST(SentencePiece, MergesByScoreAndFallsBackToBytes) {
  EXPECT_THAT(Pieces(MakeSentencePiece(), "abc c é"),
              ElementsAre("<s>", " ", "a", "bc", " ", "c ", "\xc3", "\xa9"));
}

TEST(SentencePiece, AddsSpacesAsTheFileSays) {
  Metadata metadata = MakeSentencePiece();
  EXPECT_THAT(Pieces(metadata, " a</s>b"), ElementsAre("<s>", " ", " ", "a", "</s>", " ", "b"));
  metadata.Set(keys::kPrependScheme, "always");
  EXPECT_THAT(Pieces(metadata, " a</s>b"), ElementsAre("<s>", " ", "a", "</s>", " ", "b"));
  metadata.Set(keys::kPrependScheme, "first");
  EXPECT_THAT(Pieces(metadata, "a</s>b"), ElementsAre("<s>", " ", "a", "</s>", "b"));
  metadata.Set(keys::kAddSpacePrefix, false);
  EXPECT_THAT(Pieces(metadata, "a</s>b"), ElementsAre("<s>", "a", "</s>", "b"));
}

TEST(Gemma4, JoinsOnlyListedPairsAndAlwaysStartsWithBos) {
  Metadata metadata = MakeSentencePiece();
  metadata.Set(keys::kModel, "gemma4");
  metadata.Set(keys::kMerges, Strings{"a b", "c ▁", "b c"});
  metadata.Set(keys::kAddBos, false);
  EXPECT_THAT(Pieces(metadata, "aabc é"), ElementsAre("<s>", "a", "ab", "c ", "\xc3", "\xa9"));
}

TEST(Tokenizer, FindsControlTokensOnRequestAndUserDefinedOnesAlways) {
  EXPECT_THAT(Pieces(MakeBpe(), "<<s><s>x"), ElementsAre("<", "<s>", "<s>x"));
  EXPECT_THAT(Pieces(MakeBpe(), "<s><s>x", kPlain), ElementsAre("<", "s", ">", "<s>x"));
}

TEST(Tokenizer, AddsBosAndEos) {
  Metadata metadata = MakeBpe();
  metadata.Set(keys::kAddBos, true);
  metadata.Set(keys::kAddEos, true);
  EXPECT_THAT(Pieces(metadata, "a"), ElementsAre("<s>", "a", "</s>"));
  EXPECT_THAT(Pieces(metadata, "a", kPlain), ElementsAre("a"));
}

TEST(Tokenizer, EndsGenerationByKeyAndByName) {
  Metadata metadata = MakeBpe();
  metadata.Set(keys::kEndOfTurn, uint32_t{9});
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(metadata));
  std::vector<int32_t> ends;
  for (int32_t token = -1; token <= tokenizer.size(); ++token) {
    if (tokenizer.EndsGeneration(token)) ends.push_back(token);
  }
  EXPECT_THAT(ends, ElementsAre(2, 3, 9));
  EXPECT_EQ(tokenizer.Decode(std::vector<int32_t>{-1, tokenizer.size()}), "");
}

TEST(Tokenizer, DecodesAnyBytesThatItEncoded) {
  std::vector<Metadata> vocabularies = {MakeSentencePiece()};
  for (const PreTokenizer& entry : PreTokenizers()) vocabularies.push_back(MakeBpe(entry.names[0]));
  const Strings parts = {"a", "b",  "c", " ",    "\n",   "1",    "'S",
                         "é", "好", "!", "</s>", "\xff", "\xe5", std::string(1, '\0')};
  Random random(1);
  for (const Metadata& metadata : vocabularies) {
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(metadata));
    for (int round = 0; round < 200; ++round) {
      std::string text;
      while (random.Int(0, 20) > 0) text += parts[random.Int(0, std::ssize(parts) - 1)];
      ASSERT_OK_AND_ASSIGN(const auto tokens, tokenizer.Encode(text, {.add_special = false}));
      ASSERT_EQ(tokenizer.Decode(tokens), text);
    }
  }
}

TEST(Tokenizer, EncodesAMegabyteWord) {
  for (const Metadata& metadata : {MakeBpe(), MakeSentencePiece()}) {
    const Strings pieces = Pieces(metadata, std::string(1 << 20, 'a'));
    EXPECT_EQ(std::ranges::count(pieces, pieces.back()) * pieces.back().size(), 1 << 20);
    EXPECT_GT(pieces.back().size(), 1);
  }
}

TEST(Tokenizer, NamesWhatIsWrongWithTheMetadata) {
  const auto load = [](Metadata metadata, const char* key, auto value) {
    metadata.Set(key, std::move(value));
    return Tokenizer::Load(metadata);
  };
  EXPECT_FALSE(Tokenizer::IsPresent({}));
  EXPECT_ERROR(load(MakeBpe(), keys::kModel, "none"), "has no tokenizer");
  EXPECT_ERROR(load(MakeBpe(), keys::kModel, "bert"), "\"bert\" is not supported");
  EXPECT_ERROR(load(MakeBpe(), keys::kPreTokenizer, "novel"), "\"novel\" is not supported");
  EXPECT_ERROR(load(MakeBpe(), keys::kMerges, Strings{"x y"}), "merge 0, \"x y\"");
  EXPECT_ERROR(load(MakeBpe(), keys::kTypes, std::vector<int32_t>{1}), "1 entries for 268");
  EXPECT_ERROR(load(MakeBpe(), keys::kTokens, Strings{}), "has 0 tokens");
  EXPECT_ERROR(load(MakeSentencePiece(), keys::kScores, std::vector<float>{1}), "for each of");
  EXPECT_ERROR(load(MakeSentencePiece(), keys::kBos, uint32_t{9999}), "bos_token_id names none");
}

}  // namespace
}  // namespace assay
