// When scores are too poor for a sound engine. docs/audit.md has the measurements behind this.
#pragma once

#include <cstddef>
#include <optional>

#include "verify/audit/problem.h"
#include "verify/audit/scorer.h"

namespace assay::audit {

struct Limits {
  double margin = 0;       // Of any one token, in nats.
  double mean_margin = 0;  // Over many tokens.
  double mean_drift = 0;

  bool operator==(const Limits& other) const = default;
};

// These allow for a cache of 4 bits, which errs as much as another quantization does.
inline constexpr Limits kDefaultLimits = {.margin = 8, .mean_margin = 0.1, .mean_drift = 0.08};
inline constexpr Limits kStrictLimits = {.margin = 2, .mean_margin = 0.02, .mean_drift = 0.04};

// Sums over scored tokens.
struct Tally {
  int tokens = 0;
  int flips = 0;  // Tokens that are not the reference's first choice.
  double worst_margin = 0;
  double margin_sum = 0;
  int drift_tokens = 0;
  double drift_sum = 0;

  static Tally Of(const Score& score);
  void Add(const Tally& other);

  double mean_margin() const { return tokens > 0 ? margin_sum / tokens : 0; }
  std::optional<double> mean_drift() const {
    return drift_tokens > 0 ? std::optional(drift_sum / drift_tokens) : std::nullopt;
  }
};

// The first thing that is wrong with a reply to a prompt of `prompt_length` tokens.
std::optional<Problem> JudgeReply(const Score& score, const EngineReply& reply, int prompt_length,
                                  const Tokenizer& tokenizer, const Limits& limits);

// For differences that no single token shows. The fewer the tokens, the more is put down to chance.
std::optional<Problem> JudgeTally(const Tally& tally, const Limits& limits);

}  // namespace assay::audit
