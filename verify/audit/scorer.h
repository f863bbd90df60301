// Scores the tokens of an engine's reply under our own logits.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "verify/audit/reply.h"
#include "verify/audit/transcript.h"

namespace assay::audit {

// The logits of a model.
class Reference {
 public:
  using RowSink = absl::FunctionRef<void(std::span<const float> logits)>;

  virtual ~Reference() = default;

  virtual int context_length() const = 0;

  // Hands over, in order, a row for each token from sequence[first].
  virtual absl::Status Evaluate(std::span<const int32_t> sequence, size_t first, RowSink sink) = 0;
};

struct ScoredToken {
  int32_t token = 0;
  int32_t best = 0;   // The reference's own choice.
  double margin = 0;  // How far the token's logit is below that one's.
  // The probability that the engine places otherwise than the reference, from 0 to 1: the total
  // variation distance over the tokens that it lists and the rest.
  std::optional<double> drift;
  bool is_after_text = false;  // It stands for the engine's stopping short of the asked length.
};

struct Score {
  std::vector<ScoredToken> tokens;
  bool covers_text = true;  // False if the reply is far too long, or no token spells it.
};

// Many token sequences give one text, and an engine need not have chosen the tokenizer's. This
// looks for the one that the reference likes best, among tokens within `max_margin` where it can.
absl::StatusOr<Score> ScoreReply(Reference& reference, const Spelling& spelling,
                                 std::span<const int32_t> prompt, const EngineReply& reply,
                                 int asked_tokens, double max_margin);

}  // namespace assay::audit
