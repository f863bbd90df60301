// Log-probabilities and KL divergence of rows of logits, with the same bits on every machine.
// docs/measuring.md defines the arithmetic. A row takes one thread: give each thread its own rows.
#pragma once

#include <cstdint>
#include <span>

namespace assay {

// The distribution that a row of logits stands for. Logarithms are natural, and all rows given to
// one object have the same length.
class LogSoftmax {
 public:
  // At least one logit, all finite. They must outlive this.
  explicit LogSoftmax(std::span<const float> logits);

  float At(int32_t token) const;

  // Of the likeliest token, and of the least likely.
  float highest() const;
  float lowest() const;

  // Every token's. `out` may be the logits themselves, which ends this object's use.
  void Write(std::span<float> out) const;

  // KL(reference || this), for log-probabilities such as Write() gives. It is never negative, is
  // zero for the same logits, and is still within 1% at 1e-8.
  double DivergenceFrom(std::span<const float> reference) const;

  // The sum of p log(p / q) over the tokens whose reference is above `floor`, for a reference that
  // has lost the rest. It can be slightly negative.
  double PartialDivergenceFrom(std::span<const float> reference, float floor) const;

  struct Totals {
    float least = 0;  // Of the logits.
    float peak = 0;
    float log_sum = 0;  // Of exp(logit - peak).
  };

 private:
  std::span<const float> logits_;
  Totals totals_;
};

}  // namespace assay
