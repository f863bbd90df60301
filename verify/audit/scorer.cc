#include "verify/audit/scorer.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "base/status.h"
#include "kernels/math/narrow.h"

namespace assay::audit {
namespace {

constexpr size_t kLookahead = 32;  // Guessed tokens in one pass.
constexpr int64_t kDetourPasses = 24;
constexpr size_t kMaxChildren = 5;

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

// A sequence of tokens that spells the start of the text.
struct Node {
  const Node* parent = nullptr;
  ScoredToken last;
  Cursor cursor;
  size_t length = 0;
  double cost = 0;  // The sum of margins and drifts.
  bool is_stuck = false;

  // As in Fano's sequential decoding, progress makes up for the small costs of a sound engine.
  double rank() const { return cost - 0.02 * static_cast<double>(cursor.byte); }
};

// A best-first search. A wrong turn soon meets unlikely tokens, and the search then goes back.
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
        asked_(std::min<size_t>(asked_tokens, room_)),
        spare_passes_(4 * kDetourPasses + static_cast<int64_t>(asked_)) {
    // Garbage may take more of our tokens than it took of the engine's.
    room_ = std::min(room_, 2 * asked_ + 8);
    // One of our tokens may spell the same as two of the engine's.
    const bool is_full =
        reply.reply_tokens ? *reply.reply_tokens >= asked_tokens : reply.finish_reason == "length";
    enough_ = asked_ - (is_full && asked_ > 4 ? 1 + asked_ / 16 : 0);
  }

  absl::StatusOr<Score> Run() {
    const Node* node = &nodes_.emplace_back(Node{.is_stuck = room_ == 0});
    while (!IsComplete(*node)) {
      if (waiting_ != nullptr) ++detour_passes_;
      ASSAY_ASSIGN_OR_RETURN(node, RunPass(node));
    }
    return ScoreOf(*node);
  }

 private:
  static Score ScoreOf(const Node& end) {
    Score score = {std::vector<ScoredToken>(end.length), !end.is_stuck};
    for (const Node* node = &end; node->length > 0; node = node->parent) {
      score.tokens[node->length - 1] = node->last;
    }
    return score;
  }

  bool IsComplete(const Node& node) const {
    if (node.is_stuck) return true;
    if (node.length == 0 || !transcript_.IsAtEnd(node.cursor)) return false;
    return node.length >= enough_ || spelling_.tokenizer().EndsGeneration(node.last.token) ||
           (node.last.is_after_text && node.last.margin > max_margin_);
  }

  // Runs guessed tokens as one batch, and uses their logits for as long as the search follows them.
  absl::StatusOr<const Node*> RunPass(const Node* node) {
    Tokens sequence(prompt_.begin(), prompt_.end());
    for (const ScoredToken& scored : ScoreOf(*node).tokens) sequence.push_back(scored.token);
    size_t next = sequence.size();
    const size_t ahead = waiting_ != nullptr ? kLookahead / 4 : kLookahead;
    const Tokens guess = transcript_.Guess(node->cursor, std::min(ahead, room_ - node->length - 1));
    sequence.insert(sequence.end(), guess.begin(), guess.end());
    bool holds = true;
    ASSAY_RETURN_IF_ERROR(
        reference_.Evaluate(sequence, next - 1, [&](std::span<const float> logits) {
          if (!holds) return;
          const Node* parent = node;
          node = Next(Expand(*parent, logits));
          holds = node->parent == parent && !IsComplete(*node) && next < sequence.size() &&
                  sequence[next++] == node->last.token;
        }));
    return node;
  }

  // Takes the best open node. A detour that takes too long is given up for the node that waits.
  const Node* Next(const Node* child) {
    if (waiting_ == nullptr ||
        (child->cursor.byte >= waiting_->cursor.byte && child->rank() < waiting_->rank())) {
      waiting_ = child;
    }
    const Node* next = open_.begin()->second;
    open_.erase(open_.begin());
    if (detour_passes_ >= std::min(kDetourPasses, spare_passes_)) {
      next = waiting_;
      open_.clear();
      if (next->last.margin > max_margin_) spare_passes_ = 0;
    }
    if (next == waiting_) {
      waiting_ = nullptr;
      spare_passes_ -= std::exchange(detour_passes_, 0);
    }
    return next;
  }

  // Opens the tokens that can follow `parent`, and returns the best.
  const Node* Expand(const Node& parent, std::span<const float> logits) {
    const auto best = static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
    std::vector<Node> children;
    const auto consider = [&](int32_t token, bool may_be_unseen) {
      const std::optional<Cursor> after = transcript_.After(parent.cursor, token);
      if (!after || (*after == parent.cursor && !may_be_unseen)) return;
      ScoredToken scored = {.token = token,
                            .best = best,
                            .margin = double{logits[best]} - logits[token],
                            .is_after_text = transcript_.IsAtEnd(parent.cursor)};
      if (const auto* likeliest = transcript_.LikeliestBetween(parent.cursor, *after)) {
        scored.drift = Drift(logits, logits[best], spelling_, *likeliest);
      }
      children.push_back({&parent, scored, *after, parent.length + 1,
                          parent.cost + scored.margin + scored.drift.value_or(0)});
    };
    const std::optional<int32_t> named = transcript_.NamedAt(parent.cursor);
    const auto size = static_cast<int32_t>(logits.size());
    for (int32_t token = 0; token < size; ++token) {
      if (logits[token] >= logits[best] - max_margin_ || named == token) {
        consider(token, parent.length < asked_);
      }
    }
    // Nothing likely fits, so this way is wrong. Find out by how much.
    const bool is_wrong = children.empty();
    for (int32_t token = 0; is_wrong && token < size; ++token) {
      consider(token, spelling_.tokenizer().EndsGeneration(token));
    }
    std::ranges::stable_sort(children, {}, &Node::cost);
    children.resize(std::min(children.size(), is_wrong ? 1 : kMaxChildren));
    if (children.empty()) children.emplace_back(parent).is_stuck = true;
    for (Node& child : children) {
      child.is_stuck |= child.length >= room_ && !IsComplete(child);
      if (child.is_stuck) child.cost += max_margin_;
      open_.emplace(child.rank(), &nodes_.emplace_back(child));
    }
    return &nodes_[nodes_.size() - children.size()];
  }

  Reference& reference_;
  const Spelling& spelling_;
  const std::span<const int32_t> prompt_;
  const Transcript transcript_;
  const double max_margin_;
  size_t room_;  // The most tokens of a reply.
  const size_t asked_;
  size_t enough_;  // Fewer tokens must end the text.

  std::deque<Node> nodes_;
  std::multimap<double, const Node*> open_;
  const Node* waiting_ = nullptr;  // The farthest node, while the search is on a detour.
  int64_t detour_passes_ = 0;
  int64_t spare_passes_;
};

}  // namespace

absl::StatusOr<Score> ScoreReply(Reference& reference, const Spelling& spelling,
                                 std::span<const int32_t> prompt, const EngineReply& reply,
                                 int asked_tokens, double max_margin) {
  if (prompt.empty()) return InvalidInput("the prompt has no tokens");
  return Search(reference, spelling, prompt, reply, asked_tokens, max_margin).Run();
}

}  // namespace assay::audit
