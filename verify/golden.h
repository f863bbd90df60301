// What a model did, as docs/goldens.md describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/sampling.h"
#include "verify/answers.h"
#include "verify/identity.h"
#include "verify/tokens.h"

namespace assay {

// The hash of the logits' hashes at positions `first` to `last`, both included.
struct LogitRange {
  int first = 0;
  int last = 0;
  std::string hash;
  std::string marks;  // Short hashes of its parts, which show where it differs. May be empty.

  bool operator==(const LogitRange& other) const = default;
};

// One reply. A chat has one for each turn that the model generates.
struct GoldenCase {
  std::string name;
  std::optional<std::string> prompt_text;  // If the suite gave the prompt as text.
  Tokens prompt;
  std::optional<std::string> reply_text;  // If the model has a tokenizer.
  Tokens reply;
  std::string response_hash;
  std::vector<LogitRange> logits;          // In order, and covering each of positions() once.
  std::optional<std::string> chat_format;  // If it made `prompt_text`, which then spells out BOS.
  Sampling sampling;
  Expectation expect;

  // The reply's last token is predicted, but never run.
  int positions() const { return static_cast<int>(prompt.size() + reply.size()) - 1; }

  bool operator==(const GoldenCase& other) const = default;
};

struct TokenizerSample {
  std::string text;
  Tokens tokens;
  Settings settings;  // See IdentifyTokenizer().

  bool operator==(const TokenizerSample& other) const = default;
};

// The options that change the bits.
struct GoldenOptions {
  bool simulate_low_precision = false;
  std::optional<std::string> type_107;  // Its reading, if the model has that type.

  bool operator==(const GoldenOptions& other) const = default;
};

struct Golden {
  static constexpr char kFormat[] = "assay-golden";
  static constexpr int kVersion = 1;
  static constexpr int64_t kMaxBytes = 64 << 20;

  int arithmetic = 0;
  GoldenOptions options;
  ModelIdentity model;
  std::optional<TokenizerSample> tokenizer;
  std::vector<GoldenCase> cases;
  double min_score = 1;

  // In positions.
  int longest_case() const;
  int64_t total_positions() const;

  bool operator==(const Golden& other) const = default;
};

std::string FormatGolden(const Golden& golden);

// Refuses a golden of which any part would go unchecked.
absl::StatusOr<Golden> ParseGolden(absl::string_view text);
absl::StatusOr<Golden> ReadGolden(const std::string& path);

}  // namespace assay
