// Seeded sampling that picks the same token on every machine. docs/sampling.md defines it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace assay {

struct Sampling {
  double temperature = 0;  // Zero is greedy.
  int top_k = 0;           // Zero keeps all.
  double top_p = 1;
  double min_p = 0;
  int64_t seed = 0;

  bool is_greedy() const { return temperature == 0; }

  // Names the setting that is out of range.
  absl::Status Check() const;

  bool operator==(const Sampling& other) const = default;
};

// A choice depends on the logits, the settings and the position alone, and not on earlier choices.
class Sampler {
 public:
  // `settings` must pass Check(), and not be greedy.
  explicit Sampler(const Sampling& settings) : settings_(settings) {}

  // The token to stand at `position`, from the finite logits of the position before it.
  int32_t Choose(std::span<const float> logits, size_t position);

 private:
  // The tokens from the likeliest down to the one of this rank, and their total weight.
  struct Head {
    uint64_t last_rank = 0;
    uint64_t weight = 0;
  };

  template <typename TokenAt>
  int32_t Race(std::span<const float> logits, TokenAt token_at, size_t position);
  void Weigh(std::span<const float> logits);
  uint64_t LastKeptRank(std::span<const float> logits) const;

  Sampling settings_;
  std::vector<int32_t> weights_;
  std::vector<uint16_t> bands_;  // Never lower for a less likely token.
};

}  // namespace assay
