#include "verify/audit/scorer.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "kernels/math/narrow.h"

namespace assay::audit {
namespace {

constexpr size_t kLookahead = 32;  // Guessed tokens in one pass.
constexpr int kMaxVainRetries = 8;
constexpr size_t kMaxForks = 4;  // At one step.

using Cursor = Transcript::Cursor;

std::optional<double> Drift(std::span<const float> logits, float peak, const Spelling& spelling,
                            const std::vector<NamedToken>& likeliest) {
  // Figures taken after greedy sampling give one token everything, and say nothing.
  constexpr double kImpossible = -1000;
  const auto is_possible = [&](const NamedToken& token) { return token.logprob > kImpossible; };
  if (std::ranges::count_if(likeliest, is_possible) < 2) return std::nullopt;

  const auto weight = [](double log) { return double{Exp(std::clamp(log, -50.0, 0.0))}; };
  double total = 0;
  for (const float logit : logits) total += weight(logit - peak);
  double apart = 0;
  double rest = 0;
  Tokens seen;
  for (const NamedToken& named : likeliest) {
    const std::optional<int32_t> token = spelling.Find(named);
    if (!token || *token >= std::ssize(logits) || std::ranges::count(seen, *token) > 0) continue;
    seen.push_back(*token);
    const double difference = weight(named.logprob) - weight(logits[*token] - peak) / total;
    apart += std::abs(difference);
    rest -= difference;
  }
  if (seen.empty()) return std::nullopt;
  return std::min((apart + std::abs(rest)) / 2, 1.0);
}

struct Move {
  ScoredToken scored;
  Cursor after;
};

struct Step {
  Move move;
  std::vector<Move> forks;  // Others that fit here and are yet to be tried.
};

struct Path {
  std::vector<Step> steps;
  bool is_stuck = false;

  Cursor end() const { return steps.empty() ? Cursor() : steps.back().move.after; }

  double Cost() const {
    constexpr double kStuck = 1e9;
    double cost = is_stuck ? kStuck : 0;
    for (const Step& step : steps) {
      cost += step.move.scored.margin + step.move.scored.drift.value_or(0);
    }
    return cost;
  }
};

class Search {
 public:
  Search(Reference& reference, const Spelling& spelling, std::span<const int32_t> prompt,
         const EngineReply& reply, int asked_tokens, double max_margin)
      : reference_(reference),
        spelling_(spelling),
        prompt_(prompt),
        transcript_(spelling, reply),
        max_margin_(max_margin),
        room_(std::max<int64_t>(reference.context_length() - std::ssize(prompt) + 1, 0)),
        asked_(std::min<size_t>(asked_tokens, room_)) {
    // Garbage may take more of our tokens than it took of the engine's.
    room_ = std::min(room_, 2 * asked_ + 8);
    // One of our tokens may spell the same as two of the engine's.
    const bool is_full =
        reply.reply_tokens ? *reply.reply_tokens >= asked_tokens : reply.finish_reason == "length";
    enough_ = asked_ - (is_full && asked_ > 4 ? 1 + asked_ / 16 : 0);
  }

  // Takes the likeliest token that fits at each step, and then goes back to forks.
  absl::StatusOr<Score> Run() {
    Path best;
    ASSAY_RETURN_IF_ERROR(Complete(best));
    for (int vain = 0; vain < kMaxVainRetries;) {
      std::optional<Path> other = TakeFork(best);
      if (!other) break;
      ASSAY_RETURN_IF_ERROR(Complete(*other));
      if (other->Cost() < best.Cost()) {
        best = *std::move(other);
      } else {
        ++vain;
      }
    }
    Score score = {.covers_text = !best.is_stuck};
    for (const Step& step : best.steps) score.tokens.push_back(step.move.scored);
    return score;
  }

 private:
  // The start of a path through the fork that could save the most. A wrong turn shows soon, or
  // else as a wrong count of tokens at the end.
  static std::optional<Path> TakeFork(Path& path) {
    constexpr size_t kReach = 8;
    std::optional<size_t> chosen;
    double most = 0;
    for (size_t i = 0; i < path.steps.size(); ++i) {
      if (path.steps[i].forks.empty()) continue;
      const ScoredToken& last = path.steps.back().move.scored;
      double worst = last.is_after_text ? last.margin : 0;
      for (size_t j = i; j < std::min(i + kReach, path.steps.size()); ++j) {
        worst = std::max(worst, path.steps[j].move.scored.margin);
      }
      const double saving = worst - path.steps[i].forks.front().scored.margin;
      if (saving <= most) continue;
      most = saving;
      chosen = i;
    }
    if (!chosen) return std::nullopt;
    std::vector<Move>& forks = path.steps[*chosen].forks;
    const Move move = forks.front();
    forks.erase(forks.begin());
    Path other = {{path.steps.begin(), path.steps.begin() + *chosen + 1}};
    other.steps.back().move = move;
    return other;
  }

  bool IsComplete(const Path& path) const {
    if (path.is_stuck) return true;
    if (path.steps.empty() || !transcript_.IsAtEnd(path.end())) return false;
    const ScoredToken& last = path.steps.back().move.scored;
    return path.steps.size() >= enough_ || spelling_.tokenizer().EndsGeneration(last.token) ||
           (last.is_after_text && last.margin > max_margin_);
  }

  // Runs guessed tokens in batches, and keeps each batch as far as its guesses hold.
  absl::Status Complete(Path& path) {
    while (!IsComplete(path)) {
      path.is_stuck = path.steps.size() >= room_;
      if (path.is_stuck) break;
      Tokens sequence(prompt_.begin(), prompt_.end());
      for (const Step& step : path.steps) sequence.push_back(step.move.scored.token);
      size_t next = sequence.size();
      const Tokens guess =
          transcript_.Guess(path.end(), std::min(kLookahead, room_ - path.steps.size() - 1));
      sequence.insert(sequence.end(), guess.begin(), guess.end());
      bool holds = true;
      ASSAY_RETURN_IF_ERROR(
          reference_.Evaluate(sequence, next - 1, [&](std::span<const float> logits) {
            if (!holds) return;
            Extend(path, logits);
            holds = !IsComplete(path) && next < sequence.size() &&
                    sequence[next++] == path.steps.back().move.scored.token;
          }));
    }
    return absl::OkStatus();
  }

  void Extend(Path& path, std::span<const float> logits) const {
    const Cursor at = path.end();
    const auto best = static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
    std::vector<Move> moves;
    const auto consider = [&](int32_t token, bool may_be_unseen) {
      const std::optional<Cursor> after = transcript_.After(at, token);
      if (!after || (*after == at && !may_be_unseen)) return;
      const ScoredToken scored = {.token = token,
                                  .best = best,
                                  .margin = double{logits[best]} - logits[token],
                                  .is_after_text = transcript_.IsAtEnd(at)};
      moves.push_back({scored, *after});
    };
    const std::optional<int32_t> named = transcript_.NamedAt(at);
    const auto size = static_cast<int32_t>(logits.size());
    for (int32_t token = 0; token < size; ++token) {
      if (logits[token] >= logits[best] - max_margin_ || named == token) {
        consider(token, path.steps.size() < asked_);
      }
    }
    // Nothing likely fits, so the reply is wrong here. Find out by how much.
    const bool is_wrong = moves.empty();
    for (int32_t token = 0; is_wrong && token < size; ++token) {
      consider(token, spelling_.tokenizer().EndsGeneration(token));
    }
    if (moves.empty()) {
      path.is_stuck = true;
      return;
    }
    std::ranges::stable_sort(moves, {}, [&](const Move& move) {
      return named == move.scored.token ? -1 : move.scored.margin;
    });
    moves.resize(std::min(moves.size(), is_wrong ? 1 : 1 + kMaxForks));
    for (Move& move : moves) {
      if (const auto* likeliest = transcript_.LikeliestBetween(at, move.after)) {
        move.scored.drift = Drift(logits, logits[best], spelling_, *likeliest);
      }
    }
    path.steps.push_back({moves.front(), {moves.begin() + 1, moves.end()}});
  }

  Reference& reference_;
  const Spelling& spelling_;
  const std::span<const int32_t> prompt_;
  const Transcript transcript_;
  const double max_margin_;
  size_t room_;  // The most tokens of a path.
  const size_t asked_;
  size_t enough_;  // A shorter path must end the text.
};

}  // namespace

absl::StatusOr<Score> ScoreReply(Reference& reference, const Spelling& spelling,
                                 std::span<const int32_t> prompt, const EngineReply& reply,
                                 int asked_tokens, double max_margin) {
  if (prompt.empty()) return InvalidInput("the prompt has no tokens");
  return Search(reference, spelling, prompt, reply, asked_tokens, max_margin).Run();
}

}  // namespace assay::audit
