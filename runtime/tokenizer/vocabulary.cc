#include "runtime/tokenizer/vocabulary.h"

#include <algorithm>
#include <array>

#include "base/status.h"

namespace assay {

absl::StatusOr<Vocabulary> Vocabulary::Read(const Metadata& metadata) {
  Vocabulary vocabulary;
  ASSAY_ASSIGN_OR_RETURN(vocabulary.texts, metadata.GetStrings(tokenizer_keys::kTokens));
  const size_t size = vocabulary.texts->size();
  if (size == 0 || size > kMaxSize) {
    return InvalidInput("the vocabulary has %d tokens; expected 1 to %d", size, kMaxSize);
  }
  vocabulary.types.assign(size, TokenType::kNormal);
  if (metadata.Has(tokenizer_keys::kTypes)) {
    ASSAY_ASSIGN_OR_RETURN(const auto types, metadata.GetInts(tokenizer_keys::kTypes));
    if (types.size() != size) {
      return InvalidInput("%s has %d entries for %d tokens", tokenizer_keys::kTypes, types.size(),
                          size);
    }
    std::ranges::transform(types, vocabulary.types.begin(),
                           [](int64_t type) { return static_cast<TokenType>(type); });
  }
  return vocabulary;
}

bool Vocabulary::IsSpecial(int32_t token) const {
  return types[token] == TokenType::kControl || types[token] == TokenType::kUserDefined ||
         types[token] == TokenType::kUnknown;
}

absl::Status CheckSameTokens(const Metadata& model, const Metadata& target) {
  const absl::StatusOr<Vocabulary> ours = Vocabulary::Read(model);
  const absl::StatusOr<Vocabulary> theirs = Vocabulary::Read(target);
  if (!ours.ok() || !theirs.ok()) return absl::OkStatus();
  for (int32_t token = 0; token < std::min(ours->size(), theirs->size()); ++token) {
    if (ours->types[token] == TokenType::kNormal && theirs->types[token] == TokenType::kNormal &&
        ours->text(token) != theirs->text(token)) {
      return InvalidInput(R"(it has another vocabulary: its token %d is "%s", not "%s")", token,
                          ours->text(token), theirs->text(token));
    }
  }
  return absl::OkStatus();
}

bool NamesAnEnd(absl::string_view text) {
  static constexpr auto kNames = std::to_array<absl::string_view>(
      {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>",
       "<end_of_turn>", "<eos>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>"});
  return std::ranges::find(kNames, text) != kNames.end();
}

}  // namespace assay
