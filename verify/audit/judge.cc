#include "verify/audit/judge.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace assay::audit {
namespace {

using enum Problem::Kind;

// As if this many perfect tokens had been scored as well.
constexpr int kMarginGrace = 64;
constexpr int kDriftGrace = 32;

// An empty reply is right only where the reference all but says nothing too.
constexpr double kEmptyMargin = 0.5;

std::string Quoted(const Tokenizer& tokenizer, int32_t token) {
  return absl::StrFormat("\"%s\" (%d)", tokenizer.Piece(token), token);
}

// NaNs give one token over and over. The reference goes along with that once it has begun, so only
// the first steps can show it. This finds where a reply falls to repeating a token or a character.
size_t StartOfRut(const Score& score, const Tokenizer& tokenizer) {
  constexpr size_t kShortest = 12;  // Bytes.
  const auto piece_at = [&](size_t index) { return tokenizer.Piece(score.tokens[index].token); };
  size_t start = score.tokens.size();
  while (start > 0 && score.tokens[start - 1].is_after_text) --start;
  if (start < 2) return score.tokens.size();
  const absl::string_view last = piece_at(start - 1);
  const size_t end = start;
  size_t bytes = 0;
  for (; start > 0; --start) {
    const absl::string_view piece = piece_at(start - 1);
    if (piece != last && piece.find_first_not_of(last.substr(0, 1)) != std::string::npos) break;
    bytes += piece.size();
  }
  return bytes >= kShortest && start + 1 < end ? start : score.tokens.size();
}

Problem AtToken(Problem::Kind kind, absl::string_view what, const Score& score, size_t index,
                int prompt_length, const Tokenizer& tokenizer) {
  const ScoredToken& scored = score.tokens[index];
  const int position = prompt_length + static_cast<int>(index);
  return {kind,
          absl::StrFormat("%s at position %d (token %d of the reply), where the reference prefers "
                          "%s by a margin of %.2f",
                          what, position, index + 1, Quoted(tokenizer, scored.best), scored.margin),
          position, scored.margin};
}

}  // namespace

Tally Tally::Of(const Score& score) {
  Tally tally;
  for (const ScoredToken& scored : score.tokens) {
    tally.Add({1, scored.margin > 0 ? 1 : 0, scored.margin, scored.margin, scored.drift ? 1 : 0,
               scored.drift.value_or(0)});
  }
  return tally;
}

void Tally::Add(const Tally& other) {
  tokens += other.tokens;
  flips += other.flips;
  worst_margin = std::max(worst_margin, other.worst_margin);
  margin_sum += other.margin_sum;
  drift_tokens += other.drift_tokens;
  drift_sum += other.drift_sum;
}

std::optional<Problem> JudgeReply(const Score& score, const EngineReply& reply, int prompt_length,
                                  const Tokenizer& tokenizer, const Limits& limits) {
  const auto at = [&](Problem::Kind kind, absl::string_view what, auto token) {
    return AtToken(kind, what, score, token - score.tokens.begin(), prompt_length, tokenizer);
  };
  const bool is_empty = reply.text.empty() && reply.reasoning.empty();
  const double limit = is_empty ? std::min(limits.margin, kEmptyMargin) : limits.margin;
  const ScoredToken* rut = score.tokens.data() + StartOfRut(score, tokenizer);
  const auto wrong = std::ranges::find_if(score.tokens, [&](const ScoredToken& scored) {
    return scored.margin > (&scored < rut ? limit : std::min(limit, kStrictLimits.margin));
  });
  if (wrong != score.tokens.end()) {
    if (is_empty) return at(kEmpty, "the reply is empty", wrong);
    if (wrong->is_after_text) {
      return at(kEarlyEnd,
                absl::StrFormat("the text ends (finish_reason \"%s\")", reply.finish_reason),
                wrong);
    }
    return at(kWrongToken, "the engine chose " + Quoted(tokenizer, wrong->token), wrong);
  }
  if (!score.covers_text) {
    return Problem{kOverlong,
                   absl::StrFormat("the text goes on after %d tokens, far more than were asked "
                                   "for, or no token spells what follows",
                                   score.tokens.size()),
                   prompt_length + static_cast<int>(score.tokens.size())};
  }
  const std::optional<Problem> drift = JudgeTally(Tally::Of(score), limits);
  if (!drift) return std::nullopt;
  const auto worst = std::ranges::max_element(score.tokens, {}, [](const ScoredToken& scored) {
    return std::pair(scored.margin, scored.drift);
  });
  if (worst->margin > 0) {
    return at(kDrift, drift->message + "; the worst is " + Quoted(tokenizer, worst->token), worst);
  }
  const int position = prompt_length + static_cast<int>(worst - score.tokens.begin());
  return Problem{kDrift, absl::StrFormat("%s; most at position %d", drift->message, position),
                 position, 0};
}

std::optional<Problem> JudgeTally(const Tally& tally, const Limits& limits) {
  const auto judge = [](const char* what, double sum, int count, double limit,
                        int grace) -> std::optional<Problem> {
    const double allowed = limit * (count + grace);
    if (sum <= allowed) return std::nullopt;
    return Problem{kDrift, absl::StrFormat("the mean %s of %d tokens is %.4f, and %.4f is allowed",
                                           what, count, sum / count, allowed / count)};
  };
  const std::optional<Problem> drift =
      judge("drift", tally.drift_sum, tally.drift_tokens, limits.mean_drift, kDriftGrace);
  // One flip within the limit for a token never fails by itself.
  return drift ? drift
               : judge("margin", tally.margin_sum - tally.worst_margin, tally.tokens,
                       limits.mean_margin, kMarginGrace);
}

}  // namespace assay::audit
