#include "verify/decode.h"

#include <algorithm>
#include <chrono>

#include "base/status.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

// Runs `tokens`, of which the last `guesses` may be wrong. Gives the model's own choices for their
// places, up to the first that differs or else one further.
absl::StatusOr<Tokens> ChooseAlong(Context& context, std::span<const int32_t> tokens,
                                   size_t guesses, const Sampling& sampling) {
  const size_t first_wanted = tokens.size() - guesses - 1;
  const std::span<const int32_t> guessed = tokens.last(guesses);
  if (sampling.is_greedy()) {
    ASSAY_ASSIGN_OR_RETURN(Tokens chosen, context.PredictEach(tokens, first_wanted));
    chosen.resize(std::ranges::mismatch(chosen, guessed).in1 - chosen.begin() + 1);
    return chosen;
  }
  const size_t start = context.position();
  Sampler sampler(sampling);
  Tokens chosen;
  const auto choose = [&](size_t first, std::span<const float> logits,
                          std::span<const int32_t> best) {
    const size_t width = logits.size() / best.size();
    for (size_t row = 0; row < best.size(); ++row) {
      if (!chosen.empty() && chosen.back() != guessed[chosen.size() - 1]) break;
      chosen.push_back(sampler.Choose(logits.subspan(row * width, width), start + first + row + 1));
    }
    return absl::OkStatus();
  };
  ASSAY_RETURN_IF_ERROR(context.Evaluate(tokens, first_wanted, choose));
  return chosen;
}

}  // namespace

bool ReplyLimits::Ends(const Tokens& reply) const {
  return std::ssize(reply) >= length ||
         (ended_by != nullptr && !reply.empty() && ended_by->EndsGeneration(reply.back()));
}

absl::StatusOr<int32_t> ChooseNext(Context& context, std::span<const int32_t> tokens,
                                   const Sampling& sampling) {
  ASSAY_ASSIGN_OR_RETURN(const Tokens chosen, ChooseAlong(context, tokens, 0, sampling));
  return chosen.front();
}

absl::StatusOr<Reply> DecodeReply(Context& context, const Tokens& prompt, const ReplyLimits& limits,
                                  const Sampling& sampling, Drafter* drafter,
                                  absl::FunctionRef<void(int32_t token)> show) {
  Reply reply;
  Tokens sequence = prompt;
  Clock::time_point first_token_time;
  while (!limits.Ends(reply.tokens)) {
    Tokens guesses;
    if (const int room = limits.length - static_cast<int>(reply.tokens.size()) - 1;
        drafter != nullptr && !reply.tokens.empty()) {
      ASSAY_ASSIGN_OR_RETURN(guesses, drafter->Guess(sequence, room));
    }
    Tokens input(sequence.begin() + context.position(), sequence.end());
    input.insert(input.end(), guesses.begin(), guesses.end());
    ASSAY_ASSIGN_OR_RETURN(const Tokens chosen,
                           ChooseAlong(context, input, guesses.size(), sampling));
    if (reply.tokens.empty()) first_token_time = Clock::now();
    ++reply.passes;
    reply.guessed += std::ssize(guesses);
    for (size_t i = 0; i < chosen.size() && !limits.Ends(reply.tokens); ++i) {
      reply.accepted += i + 1 < chosen.size() ? 1 : 0;
      sequence.push_back(reply.tokens.emplace_back(chosen[i]));
      show(chosen[i]);
    }
    context.Rewind(static_cast<int>(sequence.size()) - 1);
  }
  reply.decode_seconds = std::chrono::duration<double>(Clock::now() - first_token_time).count();
  return reply;
}

}  // namespace assay
