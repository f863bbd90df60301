// Makes a reply, a token at a time or by checking guesses.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/context.h"
#include "runtime/sampling.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/tokens.h"

namespace assay {

struct ReplyLimits {
  int length = 1;
  const Tokenizer* ended_by = nullptr;  // If set, one of its end-of-text tokens ends the reply.

  bool Ends(const Tokens& reply) const;
};

struct Reply {
  enum class End { kEndOfText, kLength, kContext };

  Tokens tokens;  // With the end-of-text token, if there is one.
  End end = End::kLength;
  int64_t passes = 0;  // Of the model, counting the prompt's as one.
  int64_t guessed = 0;
  int64_t accepted = 0;
  double decode_seconds = 0;  // After the first token.
};

class Drafter {
 public:
  virtual ~Drafter() = default;

  // Up to `most` tokens that may follow `sequence`, which only ever grows.
  virtual absl::StatusOr<Tokens> Guess(const Tokens& sequence, int most) = 0;
};

// Appends at least one token, and gives the one to follow.
absl::StatusOr<int32_t> ChooseNext(Context& context, std::span<const int32_t> tokens,
                                   const Sampling& sampling);

// Starts from an empty context. Every token is the model's own choice, from logits that no batching
// changes, so `drafter`, which may be null, changes only the time.
absl::StatusOr<Reply> DecodeReply(Context& context, const Tokens& prompt, const ReplyLimits& limits,
                                  const Sampling& sampling, Drafter* drafter,
                                  absl::FunctionRef<void(int32_t token)> show);

}  // namespace assay
