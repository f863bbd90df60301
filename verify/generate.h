#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "verify/decode.h"
#include "verify/drafts.h"
#include "verify/session.h"

namespace assay {

struct GenerateOptions {
  int max_tokens = 128;
  Sampling sampling;
  DraftOptions draft;
};

// `show` gets the reply as it grows: text that is safe for a terminal, or ids if the model has no
// tokenizer.
absl::StatusOr<Reply> Generate(Session& session, const Tokens& prompt,
                               const GenerateOptions& options,
                               absl::FunctionRef<void(absl::string_view)> show);

}  // namespace assay
