// What an audit asks.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/suite.h"

namespace assay::audit {

struct Case : SuiteCase {
  // Further turns of a raw prompt: each is sent after the text so far and the engine's reply.
  std::vector<std::string> follow_ups;

  // Changes with anything that goes into a request.
  std::string Hash() const;
};

struct CaseLimits {
  int longest_prompt = 3000;  // Past a batch of 2,048 tokens, and within a context of 4,096.
  int context_length = 0;
  bool has_chats = false;
};

// Short prompts, prompts on both sides of 128 tokens and long ones, with and without second turns.
absl::StatusOr<std::vector<Case>> BuiltInCases(const Tokenizer& tokenizer,
                                               const CaseLimits& limits);

}  // namespace assay::audit
