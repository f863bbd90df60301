#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "verify/session.h"
#include "verify/tokens.h"

namespace assay {

struct Reply {
  enum class End { kEndOfText, kLength, kContext };

  Tokens tokens;  // Without the end-of-text token.
  End end = End::kLength;
};

// Decodes greedily. `show` gets the reply as it grows: text that is safe for a terminal, or ids if
// the model has no tokenizer.
absl::StatusOr<Reply> Generate(Session& session, const Tokens& prompt, int max_tokens,
                               absl::FunctionRef<void(absl::string_view)> show);

}  // namespace assay
