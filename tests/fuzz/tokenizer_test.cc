#include "runtime/tokenizer/tokenizer.h"

#include "gguf/header_parser.h"
#include "gguf/serialize.h"
#include "runtime/tokenizer/keys.h"
#include "runtime/tokenizer/pre_tokenizers.h"
#include "runtime/tokenizer/word_splitter.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;

std::string AnyText(Random& random) {
  std::string text = "<s>It's ab  1234\r\n\u4e16\u754c <x>e\u0301\u0323 \u2581a\U0001f999 ";
  for (int64_t left = random.Int(0, 12); left > 0; --left) {
    (random.Int(0, 1) == 0 ? MutateBinary : MutateText)(random, text);
  }
  return text;
}

Metadata SmallVocabulary(const char* model, const std::string& space) {
  Metadata metadata;
  metadata.Set(keys::kModel, model);
  metadata.Set(keys::kPreTokenizer, "llama-bpe");
  metadata.Set(keys::kTokens, std::vector<std::string>{"<unk>", "<s>", "<x>", "a", "b", "ab", space,
                                                       space + "ab", "<0x0A>"});
  metadata.Set(keys::kTypes, std::vector{2, 3, 4, 1, 1, 1, 1, 1, 6});
  metadata.Set(keys::kScores, std::vector<float>{0, 0, 0, -3, -4, -1, -5, -2, 0});
  metadata.Set(keys::kMerges, std::vector<std::string>{"a b", space + " ab"});
  metadata.Set(keys::kBos, uint32_t{1});
  metadata.Set(keys::kEos, int32_t{2});
  metadata.Set(keys::kUnknown, uint32_t{0});
  metadata.Set(keys::kAddEos, true);
  metadata.Set(keys::kNfc, true);
  metadata.Set(keys::kPrependScheme, "first");
  return metadata;
}

// Changing bytes alone would seldom remove a key or change the length of a list.
void MutateMetadata(Random& random, std::string& input) {
  absl::StatusOr<Header> header = ParseHeader(input);
  if (!header.ok() || header->metadata.entries().empty() || random.Int(0, 1) == 0) {
    return MutateBinary(random, input);
  }
  Metadata& metadata = header->metadata;
  const std::string key = Pick(random, metadata.entries()).key;
  if (const auto strings = metadata.GetStrings(key); strings.ok()) {
    std::vector<std::string> items;
    for (const absl::string_view item : **strings) items.emplace_back(item);
    if (items.empty() || random.Int(0, 5) == 0) items.resize(random.Int(1, 10));
    std::string& item = items[random.Bits() % items.size()];
    item = std::string(Pick(random, items));
    if (random.Int(0, 1) == 0) MutateText(random, item);
    metadata.Set(key, items);
  } else if (random.Int(0, 1) == 0) {
    metadata.Remove(key);
  } else {
    metadata.Set(key, Pick(random, metadata.entries()).value);
  }
  input = SerializeHeader(metadata, {}, {});
}

TEST(Fuzz, TokenizerMetadata) {
  Random random = FuzzRandom();
  Fuzz({SerializeHeader(SmallVocabulary(kByteBpeModel, "\u0120"), {}, {}),
        SerializeHeader(SmallVocabulary(kSentencePieceModel, kSpaceMark), {}, {})},
       MutateMetadata, 600, [&](absl::string_view input) {
         ASSAY_ASSIGN_OR_RETURN(const Header header, ParseHeader(input));
         ASSAY_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(header.metadata));
         ASSAY_ASSIGN_OR_RETURN(std::vector<int32_t> ids,
                                tokenizer.Encode(AnyText(random), {true, random.Int(0, 1) == 0}));
         for (const int32_t id : ids) EXPECT_TRUE(id >= 0 && id < tokenizer.size()) << id;
         const std::string text = tokenizer.Decode(ids);
         ids.insert(ids.end(), {-1, tokenizer.size()});
         EXPECT_EQ(tokenizer.Decode(ids), text);
         return absl::OkStatus();
       });
}

TEST(Fuzz, PreTokenizersLoseNoByte) {
  Random random = FuzzRandom();
  for (const PreTokenizer& entry : PreTokenizers()) {
    ASSERT_OK_AND_ASSIGN(const WordSplitter splitter, WordSplitter::Create(entry.patterns));
    for (int round = 0; round < 50; ++round) {
      const std::string text = AnyText(random);
      const std::vector<char> exact(text.begin(), text.end());
      std::string joined;
      ASSERT_OK(splitter.Split({exact.data(), exact.size()},
                               [&](absl::string_view word) { absl::StrAppend(&joined, word); }));
      ASSERT_EQ(joined, text) << entry.names[0];
    }
  }
}

}  // namespace
}  // namespace assay
