// Where speculative decoding gets its guesses.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "verify/decode.h"
#include "verify/session.h"

namespace assay {

struct DraftOptions {
  static constexpr char kLookup[] = "lookup";
  static constexpr int kMaxTokens = 64;

  std::string source;  // Empty, kLookup or a model's file.
  int tokens = 7;      // The most guesses for one pass.
};

// Null without a source. A model shares the session's device, and must not outlive it.
absl::StatusOr<std::unique_ptr<Drafter>> NewDrafter(Session& session, const DraftOptions& options,
                                                    const Sampling& sampling, int64_t capacity);

}  // namespace assay
