// The metadata that describes a tokenizer, as llama.cpp spells it.
#pragma once

#include <cstdint>

namespace assay {

enum class TokenType : int32_t {
  kNormal = 1,
  kUnknown = 2,
  kControl = 3,      // Found in text only on request.
  kUserDefined = 4,  // Always found in text.
  kUnused = 5,
  kByte = 6,
};

namespace tokenizer_keys {

inline constexpr char kModel[] = "tokenizer.ggml.model";
inline constexpr char kPreTokenizer[] = "tokenizer.ggml.pre";
inline constexpr char kTokens[] = "tokenizer.ggml.tokens";
inline constexpr char kTypes[] = "tokenizer.ggml.token_type";
inline constexpr char kScores[] = "tokenizer.ggml.scores";
inline constexpr char kMerges[] = "tokenizer.ggml.merges";
inline constexpr char kNfc[] = "tokenizer.ggml.normalizer.nfc";
inline constexpr char kAddSpacePrefix[] = "tokenizer.ggml.add_space_prefix";
inline constexpr char kPrependScheme[] = "tokenizer.ggml.metaspace.prepend_scheme";
inline constexpr char kAddBos[] = "tokenizer.ggml.add_bos_token";
inline constexpr char kAddEos[] = "tokenizer.ggml.add_eos_token";
inline constexpr char kBos[] = "tokenizer.ggml.bos_token_id";
inline constexpr char kEos[] = "tokenizer.ggml.eos_token_id";
inline constexpr char kEndOfTurn[] = "tokenizer.ggml.eot_token_id";
inline constexpr char kEndOfMessage[] = "tokenizer.ggml.eom_token_id";
inline constexpr char kUnknown[] = "tokenizer.ggml.unknown_token_id";
inline constexpr char kPadding[] = "tokenizer.ggml.padding_token_id";

}  // namespace tokenizer_keys

// The values of kModel.
inline constexpr char kByteBpeModel[] = "gpt2";
inline constexpr char kSentencePieceModel[] = "llama";
inline constexpr char kGemma4Model[] = "gemma4";
inline constexpr char kNoTokenizerModel[] = "none";

// What SentencePiece writes for a space.
inline constexpr char kSpaceMark[] = "\u2581";

}  // namespace assay
