// The prompts from which a golden is recorded.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "verify/tokens.h"

namespace assay {

struct SuiteCase {
  static constexpr int kDefaultReplyLength = 16;

  std::string name;
  std::optional<std::string> prompt_text;  // If set, `prompt` comes from tokenizing it.
  Tokens prompt;
  std::optional<int> reply_length;  // If not set, the default as far as the context allows.
};

using Suite = std::vector<SuiteCase>;

// TOML with a [[case]] table for each case.
absl::StatusOr<Suite> ReadSuite(const std::string& path);

}  // namespace assay
