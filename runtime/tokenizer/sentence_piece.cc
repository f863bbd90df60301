// SentencePiece's BPE: the neighbours that make the token with the best score are joined first,
// and a character that is no token is spelled in bytes. Gemma 4 differs only in that it lists the
// pairs to join.
#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "runtime/tokenizer/merge_table.h"
#include "runtime/tokenizer/unicode.h"
#include "runtime/tokenizer/word_model.h"

namespace assay {
namespace {

// Where a passage gets a space before it.
struct SpacePrefix {
  bool at_start = true;
  bool after_special = true;
  bool before_space = true;  // SentencePiece itself adds one; Hugging Face's Metaspace does not.
};

absl::StatusOr<SpacePrefix> ReadSpacePrefix(const Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const bool add, metadata.GetBool(tokenizer_keys::kAddSpacePrefix, true));
  ASSAY_ASSIGN_OR_RETURN(const auto scheme, metadata.GetString(tokenizer_keys::kPrependScheme, ""));
  if (!add || scheme == "never") return SpacePrefix{false, false, false};
  if (scheme.empty()) return SpacePrefix{};
  if (scheme == "first" || scheme == "always") return SpacePrefix{true, scheme == "always", false};
  return InvalidInput("%s is \"%s\"; expected always, first or never",
                      tokenizer_keys::kPrependScheme, scheme);
}

// Each token's place when the highest score comes first. Equal scores share one.
absl::StatusOr<std::vector<uint32_t>> ReadRanks(const Metadata& metadata, size_t tokens) {
  ASSAY_ASSIGN_OR_RETURN(const auto scores, metadata.GetFloats(tokenizer_keys::kScores));
  if (scores.size() != tokens ||
      std::ranges::any_of(scores, [](float x) { return std::isnan(x); })) {
    return InvalidInput("%s must hold a number for each of the %d tokens", tokenizer_keys::kScores,
                        tokens);
  }
  std::vector<float> sorted = scores;
  std::ranges::sort(sorted, std::greater<>());
  std::vector<uint32_t> ranks;
  ranks.reserve(tokens);
  for (const float score : scores) {
    ranks.push_back(std::ranges::lower_bound(sorted, score, std::greater<>()) - sorted.begin());
  }
  return ranks;
}

// Reads a name such as "<0x0A>".
std::optional<uint8_t> NamedByte(absl::string_view text) {
  uint32_t byte = 0;
  if (text.size() != 6 || !absl::StartsWith(text, "<0x") || text[5] != '>' ||
      !absl::SimpleHexAtoi(text.substr(3, 2), &byte)) {
    return std::nullopt;
  }
  return byte;
}

size_t BytePair(const char* first) {
  return static_cast<uint8_t>(first[0]) << 8 | static_cast<uint8_t>(first[1]);
}

class SentencePiece final : public WordModel {
 public:
  SentencePiece(Defaults defaults, SpacePrefix prefix, std::optional<MergeTable> listed = {})
      : defaults_(defaults), prefix_(prefix), listed_(std::move(listed)) {}

  absl::Status LoadTokens(const Vocabulary& vocabulary, const std::vector<uint32_t>& ranks) {
    const auto unknown = std::ranges::find(vocabulary.types, TokenType::kUnknown);
    byte_tokens_.fill(unknown == vocabulary.types.end()
                          ? kNoToken
                          : static_cast<int32_t>(unknown - vocabulary.types.begin()));
    std::vector<int32_t> normal;
    for (int32_t token = 0; token < vocabulary.size(); ++token) {
      const absl::string_view text = vocabulary.text(token);
      if (const std::optional<uint8_t> byte = NamedByte(text)) {
        byte_tokens_[*byte] = token;
        pieces_.push_back(std::string(1, static_cast<char>(*byte)));
      } else if (vocabulary.types[token] == TokenType::kNormal) {
        normal.push_back(token);
        pieces_.push_back(absl::StrReplaceAll(text, {{kSpaceMark, " "}}));
      } else {
        pieces_.push_back(vocabulary.IsSpecial(token) ? text : "");
      }
    }
    if (std::ranges::count(byte_tokens_, kNoToken) > 0) {
      return InvalidInput("the vocabulary has neither a token for each byte nor an unknown token");
    }
    merges_.reserve(normal.size());
    for (const int32_t token : normal) {
      const absl::string_view piece = pieces_[token];
      merges_.try_emplace(piece, Merge{ranks[token], token});
      for (size_t i = 1; i < piece.size(); ++i) pairs_in_tokens_.set(BytePair(&piece[i - 1]));
    }
    return absl::OkStatus();
  }

  Defaults defaults() const override { return defaults_; }
  const StringArray& pieces() const override { return pieces_; }
  bool AddsSpace(bool starts_text) const override {
    return starts_text ? prefix_.at_start : prefix_.after_special;
  }

  // SentencePiece merges over a whole passage. Cutting between two bytes that no token holds side
  // by side gives the same tokens, from words that are short and repeat.
  absl::Status Split(absl::string_view passage, bool starts_text,
                     absl::FunctionRef<void(absl::string_view)> visit) const override {
    std::string text = absl::StrReplaceAll(passage, {{kSpaceMark, " "}});
    if (AddsSpace(starts_text) && (prefix_.before_space || text[0] != ' ')) text.insert(0, 1, ' ');
    absl::string_view rest = text;
    while (!rest.empty()) {
      size_t end = 0;
      do {
        end += FirstCharacter(rest.substr(end)).bytes;
      } while (end < rest.size() && pairs_in_tokens_[BytePair(&rest[end - 1])]);
      visit(rest.substr(0, end));
      rest.remove_prefix(end);
    }
    return absl::OkStatus();
  }

  void EncodeWord(absl::string_view word, PairMerger& merger,
                  std::vector<int32_t>& out) const override {
    const auto find = [&](uint32_t begin, uint32_t end) {
      const auto merge = merges_.find(word.substr(begin, end - begin));
      return merge == merges_.end() ? std::nullopt : std::optional(merge->second);
    };
    for (uint32_t begin = 0, end = 0; begin < word.size(); begin = end) {
      end += FirstCharacter(word.substr(begin)).bytes;
      merger.Add({find(begin, end).value_or(Merge{}).token, begin, end});
    }
    merger.Run(
        [&](const PairMerger::Symbol& left, const PairMerger::Symbol& right) {
          return listed_ ? listed_->Find(left.token, right.token) : find(left.begin, right.end);
        },
        [&](const PairMerger::Symbol& symbol) {
          if (symbol.token != kNoToken) return out.push_back(symbol.token);
          for (const char byte : word.substr(symbol.begin, symbol.end - symbol.begin)) {
            out.push_back(byte_tokens_[static_cast<uint8_t>(byte)]);
          }
        });
  }

 private:
  const Defaults defaults_;
  const SpacePrefix prefix_;
  const std::optional<MergeTable> listed_;
  StringArray pieces_;
  std::array<int32_t, 256> byte_tokens_{};
  absl::flat_hash_map<absl::string_view, Merge> merges_;  // By views of pieces_.
  std::bitset<1 << 16> pairs_in_tokens_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<WordModel>> LoadSentencePiece(const Metadata& metadata,
                                                             const Vocabulary& vocabulary) {
  ASSAY_ASSIGN_OR_RETURN(const SpacePrefix prefix, ReadSpacePrefix(metadata));
  ASSAY_ASSIGN_OR_RETURN(const auto ranks, ReadRanks(metadata, vocabulary.size()));
  auto model = std::make_unique<SentencePiece>(
      WordModel::Defaults{.add_bos = true, .bos = 1, .eos = 2}, prefix);
  ASSAY_RETURN_IF_ERROR(model->LoadTokens(vocabulary, ranks));
  return model;
}

absl::StatusOr<std::unique_ptr<WordModel>> LoadGemma4(const Metadata& metadata,
                                                      const Vocabulary& vocabulary) {
  ASSAY_ASSIGN_OR_RETURN(MergeTable merges, MergeTable::Load(metadata, vocabulary));
  // Early files say that the model takes no BOS, without which it writes nonsense.
  auto model =
      std::make_unique<SentencePiece>(WordModel::Defaults{.needs_bos = true, .bos = 2, .eos = 1},
                                      SpacePrefix{false, false, false}, std::move(merges));
  ASSAY_RETURN_IF_ERROR(model->LoadTokens(vocabulary, std::vector<uint32_t>(vocabulary.size())));
  return model;
}

}  // namespace assay
