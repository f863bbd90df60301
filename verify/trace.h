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
#include "verify/tokens.h"

namespace assay {

// What the model gave at each position of a sequence.
struct Trace {
  std::vector<uint64_t> hashes;  // Of the full logits.
  Tokens likeliest;

  // Runs `tokens` from the context's position, and forgets what the trace held from there on.
  absl::Status Extend(Context& context, std::span<const int32_t> tokens, ThreadPool& pool);

  // Both ends are included.
  std::string RangeHash(int first, int last) const;
};

std::string ResponseHash(std::span<const int32_t> reply);

// Escaped, because a reply may end inside a character.
std::string ReplyText(const Tokenizer& tokenizer, std::span<const int32_t> reply);

}  // namespace assay
