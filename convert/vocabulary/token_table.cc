#include "convert/vocabulary/token_table.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "runtime/tokenizer/special_tokens.h"

namespace assay {
namespace {

// Checkpoints often fail to mark these as special, and llama.cpp then warns of it.
bool LooksLikeControl(absl::string_view text) {
  return (absl::StartsWith(text, "<|") && absl::EndsWith(text, "|>")) ||
         (absl::StartsWith(text, "<｜") && absl::EndsWith(text, "｜>"));
}

// llama.cpp reads tokens as C strings, and aborts if two are equal.
absl::Status CheckDistinct(const StringArray& texts) {
  absl::flat_hash_map<absl::string_view, size_t> ids(texts.size());
  for (size_t id = 0; id < texts.size(); ++id) {
    const absl::string_view text = texts[id].substr(0, texts[id].find('\0'));
    const auto [first, is_new] = ids.emplace(text, id);
    if (!is_new && !text.empty()) {
      return InvalidInput("tokens %d and %d are both \"%s\"", first->second, id, text);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TokenTable::Set(int64_t id, absl::string_view text, TokenType type, float score) {
  if (id < 0 || text.empty()) return InvalidInput("the token \"%s\" lacks a text or an id", text);
  if (id >= size()) {
    return InvalidInput("the token \"%s\" has id %d, but the config's vocab_size is %d", text, id,
                        size());
  }
  if (!tokens_[id].text.empty()) {
    return InvalidInput("\"%s\" and \"%s\" share id %d", tokens_[id].text, text, id);
  }
  tokens_[id] = {std::string(text), type, score};
  return absl::OkStatus();
}

absl::Status TokenTable::Add(int64_t id, absl::string_view text, const JsonTree& flags) {
  if (id < 0 || text.empty() || text.size() > SpecialTokens::kMaxBytes) {
    return InvalidInput("the added token \"%.100s\" needs an id and 1 to %d bytes", text,
                        SpecialTokens::kMaxBytes);
  }
  if (id >= size()) {
    if (dropped_.size() < 10 && std::ranges::count(dropped_, text) == 0)
      dropped_.emplace_back(text);
    return absl::OkStatus();
  }
  for (const char* flag : {"lstrip", "rstrip", "single_word"}) {
    if (flags[flag].flag().value_or(false)) {
      return InvalidInput("the added token \"%s\" sets %s, which GGUF cannot express", text, flag);
    }
  }
  Token& token = tokens_[id];
  const bool was_special = token.type == TokenType::kControl || token.type == TokenType::kUnknown;
  if (was_special && token.text == text) return absl::OkStatus();
  const bool special = flags["special"].flag().value_or(false) || LooksLikeControl(text);
  token = {std::string(text), special ? TokenType::kControl : TokenType::kUserDefined};
  return absl::OkStatus();
}

void TokenTable::MarkSpecial(uint32_t id) {
  if (tokens_[id].type == TokenType::kUserDefined) tokens_[id].type = TokenType::kControl;
}

void TokenTable::MarkVisible(uint32_t id) {
  if (tokens_[id].type == TokenType::kControl) tokens_[id].type = TokenType::kUserDefined;
}

std::optional<uint32_t> TokenTable::Find(absl::string_view text) const {
  const auto token = std::ranges::find(tokens_, text, &Token::text);
  if (text.empty() || token == tokens_.end()) return std::nullopt;
  return token - tokens_.begin();
}

absl::Status TokenTable::WriteTo(Metadata& metadata, bool sentence_piece) const {
  StringArray texts;
  std::vector<int32_t> types;
  std::vector<float> scores;
  for (const Token& token : tokens_) {
    if (token.text.empty()) {
      texts.push_back(absl::StrCat("[PAD", texts.size(), "]"));
    } else if (sentence_piece && token.type == TokenType::kUserDefined) {
      // These are found in the text while it still has its spaces.
      texts.push_back(absl::StrReplaceAll(token.text, {{kSpaceMark, " "}}));
    } else {
      texts.push_back(token.text);
    }
    types.push_back(static_cast<int32_t>(token.type));
    scores.push_back(token.score);
  }
  ASSAY_RETURN_IF_ERROR(CheckDistinct(texts));
  metadata.Set(tokenizer_keys::kTokens, std::move(texts));
  metadata.Set(tokenizer_keys::kTypes, std::move(types));
  if (sentence_piece) metadata.Set(tokenizer_keys::kScores, std::move(scores));
  return absl::OkStatus();
}

}  // namespace assay
