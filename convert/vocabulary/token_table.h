#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "convert/json_tree.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/keys.h"

namespace assay {

// A token for each row of the embedding. Rows that get none are padding.
class TokenTable {
 public:
  explicit TokenTable(uint32_t rows) : tokens_(rows) {}

  int64_t size() const { return std::ssize(tokens_); }

  // For the tokens that the tokenizer was trained with, each of which needs a row.
  absl::Status Set(int64_t id, absl::string_view text, TokenType type, float score = 0);
  void SetScore(int64_t id, float score) { tokens_[id].score = score; }

  // For those added later, which replace the others. `flags` is as in `added_tokens`.
  absl::Status Add(int64_t id, absl::string_view text, const JsonTree& flags);

  // Makes a token that was added a control token.
  void MarkSpecial(uint32_t id);

  // Makes a control token a user-defined one, which engines show in their output.
  void MarkVisible(uint32_t id);

  std::optional<uint32_t> Find(absl::string_view text) const;
  const std::string& text(uint32_t id) const { return tokens_[id].text; }
  bool IsNormal(int64_t id) const { return tokens_[id].type == TokenType::kNormal; }

  // Added tokens for which the model has no row.
  const std::vector<std::string>& dropped() const { return dropped_; }

  absl::Status WriteTo(Metadata& metadata, bool sentence_piece) const;

 private:
  struct Token {
    std::string text;
    TokenType type = TokenType::kUnused;
    float score = 0;
  };

  std::vector<Token> tokens_;
  std::vector<std::string> dropped_;
};

}  // namespace assay
