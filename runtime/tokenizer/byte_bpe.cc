// GPT-2's tokenizer: patterns cut the text into words, and ranked merges join a word's bytes.
#include <array>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "runtime/tokenizer/merge_table.h"
#include "runtime/tokenizer/pre_tokenizers.h"
#include "runtime/tokenizer/unicode.h"
#include "runtime/tokenizer/word_model.h"
#include "runtime/tokenizer/word_splitter.h"

namespace assay {
namespace {

// Tokens spell a visible Latin-1 byte as itself, and the other 68 as U+0100 onwards.
constexpr auto kByteOfCode = [] {
  std::array<int16_t, 256 + 68> bytes{};
  bytes.fill(-1);
  size_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    bytes[visible ? byte : next++] = byte;
  }
  return bytes;
}();

// Nothing if the text is not spelled in that alphabet.
std::optional<std::string> SpelledBytes(absl::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    const auto code = static_cast<uint32_t>(character.code);
    if (code >= kByteOfCode.size() || kByteOfCode[code] < 0) return std::nullopt;
    bytes.push_back(static_cast<char>(kByteOfCode[code]));
    text.remove_prefix(character.bytes);
  }
  return bytes;
}

class ByteBpe final : public WordModel {
 public:
  ByteBpe(const PreTokenizer& pre_tokenizer, WordSplitter splitter, bool nfc, MergeTable merges)
      : pre_tokenizer_(pre_tokenizer),
        splitter_(std::move(splitter)),
        nfc_(nfc),
        merges_(std::move(merges)) {}

  void LoadTokens(const Vocabulary& vocabulary) {
    byte_tokens_.fill(kNoToken);
    std::vector<int32_t> words;
    for (int32_t token = 0; token < vocabulary.size(); ++token) {
      const absl::string_view text = vocabulary.text(token);
      const std::optional<std::string> bytes = SpelledBytes(text);
      if (bytes && bytes->size() == 1) byte_tokens_[static_cast<uint8_t>((*bytes)[0])] = token;
      if (vocabulary.types[token] == TokenType::kUnused) {
        pieces_.push_back("");
      } else if (!bytes || vocabulary.IsSpecial(token)) {
        pieces_.push_back(text);
      } else {
        pieces_.push_back(*bytes);
        if (pre_tokenizer_.ignore_merges) words.push_back(token);
      }
    }
    whole_words_.reserve(words.size());
    for (const int32_t token : words) whole_words_[pieces_[token]] = token;
  }

  Defaults defaults() const override { return {.add_bos = pre_tokenizer_.add_bos}; }
  const StringArray& pieces() const override { return pieces_; }
  bool AddsSpace(bool /*starts_text*/) const override { return false; }

  absl::Status Split(absl::string_view passage, bool /*starts_text*/,
                     WordSplitter::Visit visit) const override {
    return nfc_ ? splitter_.Split(ComposeCharacters(passage), visit)
                : splitter_.Split(passage, visit);
  }

  void EncodeWord(absl::string_view word, PairMerger& merger,
                  std::vector<int32_t>& out) const override {
    if (const auto whole = whole_words_.find(word); whole != whole_words_.end()) {
      out.push_back(whole->second);
      return;
    }
    for (uint32_t i = 0; i < word.size(); ++i) {
      // Some vocabularies lack a few bytes, which their models have never seen.
      const int32_t token = byte_tokens_[static_cast<uint8_t>(word[i])];
      if (token != kNoToken) merger.Add({token, i, i + 1});
    }
    merger.Run(
        [&](const PairMerger::Symbol& left, const PairMerger::Symbol& right) {
          return merges_.Find(left.token, right.token);
        },
        [&](const PairMerger::Symbol& symbol) { out.push_back(symbol.token); });
  }

 private:
  const PreTokenizer& pre_tokenizer_;
  const WordSplitter splitter_;
  const bool nfc_;
  const MergeTable merges_;
  StringArray pieces_;
  std::array<int32_t, 256> byte_tokens_{};
  absl::flat_hash_map<absl::string_view, int32_t> whole_words_;  // Views of pieces_.
};

}  // namespace

absl::StatusOr<std::unique_ptr<WordModel>> LoadByteBpe(const Metadata& metadata,
                                                       const Vocabulary& vocabulary) {
  ASSAY_ASSIGN_OR_RETURN(const std::string name,
                         metadata.GetString(tokenizer_keys::kPreTokenizer, "default"));
  const PreTokenizer* pre_tokenizer = FindPreTokenizer(name);
  if (pre_tokenizer == nullptr) {
    return InvalidInput("the pre-tokenizer \"%s\" is not supported", name);
  }
  ASSAY_ASSIGN_OR_RETURN(WordSplitter splitter, WordSplitter::Create(pre_tokenizer->patterns));
  ASSAY_ASSIGN_OR_RETURN(const bool nfc, metadata.GetBool(tokenizer_keys::kNfc, false));
  ASSAY_ASSIGN_OR_RETURN(MergeTable merges, MergeTable::Load(metadata, vocabulary));
  auto model =
      std::make_unique<ByteBpe>(*pre_tokenizer, std::move(splitter), nfc, std::move(merges));
  model->LoadTokens(vocabulary);
  return model;
}

}  // namespace assay
