// A small vocabulary, and a model over it whose logits are a hash of the context.
#pragma once

#include <string>
#include <vector>

#include "gguf/metadata.h"
#include "verify/audit/scorer.h"

namespace assay::audit {

inline constexpr int32_t kToyBos = 0;
inline constexpr int32_t kToyEnd = 1;
inline constexpr int32_t kToyThinkEnd = 2;

// SentencePiece with ChatML's markers, every byte, and so many words over "a", "b" and a space that
// a text has many tokenizations.
Metadata ToyMetadata();
const Spelling& ToySpelling();
int32_t ToyToken(absl::string_view piece);

class ToyReference : public Reference {
 public:
  // From 0 to 12 for the words, and far lower for other tokens. The next token of `script`, which
  // starts at position 0, gets 30.
  std::vector<float> Logits(std::span<const int32_t> context) const;

  int context_length() const override { return 4096; }
  absl::Status Evaluate(std::span<const int32_t> sequence, size_t first, RowSink sink) override;

  Tokens script;
  int64_t rows = 0;  // Handed over so far.
};

}  // namespace assay::audit
