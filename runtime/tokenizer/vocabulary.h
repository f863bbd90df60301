#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"
#include "runtime/tokenizer/keys.h"

namespace assay {

// The tokens as the metadata spells them. It must outlive this.
struct Vocabulary {
  static constexpr int32_t kMaxSize = 1 << 22;

  static absl::StatusOr<Vocabulary> Read(const Metadata& metadata);

  int32_t size() const { return static_cast<int32_t>(types.size()); }
  absl::string_view text(int32_t token) const { return (*texts)[token]; }
  // Such a token is its text, which no tokenizer's alphabet applies to.
  bool IsSpecial(int32_t token) const;

  const StringArray* texts = nullptr;
  std::vector<TokenType> types;
};

// Refuses a model whose ids mean other text than they do in `target`. Special tokens may differ, as
// between a base model and its chat model, and either may lack a vocabulary.
absl::Status CheckSameTokens(const Metadata& model, const Metadata& target);

// Chat models end their turns with tokens of these names, which few files list as EOS.
bool NamesAnEnd(absl::string_view text);

}  // namespace assay
