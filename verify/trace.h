// What recording and checking share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/thread_pool.h"
#include "runtime/context.h"
#include "runtime/tokenizer/tokenizer.h"
#include "verify/golden.h"

namespace assay {

// What the model gave at each position of a case.
class Trace {
 public:
  explicit Trace(const GoldenCase& of) : sampling_(of.sampling), reply_start_(of.prompt.size()) {}

  // Runs `tokens` from the context's position, and forgets what the trace held from there on.
  absl::Status Extend(Context& context, std::span<const int32_t> tokens, ThreadPool& pool);

  // Of the full logits.
  const std::vector<uint64_t>& hashes() const { return hashes_; }

  // The token to follow each position: the likeliest, unless it is part of a sampled reply.
  const Tokens& chosen() const { return chosen_; }

  // Both ends are included.
  LogitRange Range(int first, int last) const;

  // All of the trace, cut as `record` does.
  std::vector<LogitRange> Ranges() const;

 private:
  Sampling sampling_;
  size_t reply_start_;
  std::vector<uint64_t> hashes_;
  Tokens chosen_;
};

// Of two versions of a range, the positions under the first mark that differs. Failing that, all.
std::pair<int, int> FirstDifferingPart(const LogitRange& a, const LogitRange& b);

std::string ResponseHash(std::span<const int32_t> reply);

// Without a last token that ends the text. Escaped, because a reply may end inside a character.
std::string ReplyText(const Tokenizer& tokenizer, std::span<const int32_t> reply);

}  // namespace assay
