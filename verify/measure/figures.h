// Statistics over the scored tokens of a text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace assay::measure {

struct Estimate {
  double value = 0;
  double error = 0;  // One standard error, if tokens are independent.
};

class RunningMean {
 public:
  void Add(double value);

  int64_t count() const { return count_; }
  Estimate estimate() const;

 private:
  int64_t count_ = 0;
  double mean_ = 0;
  double spread_ = 0;  // The sum of squares around the mean.
};

// Interpolates between two of the rising `values`. The error is half the distance between the
// values that lie one binomial deviation of rank to either side.
Estimate Quantile(std::span<const float> values, double share);

struct TokenScore {
  float log_probability = 0;  // Of the token that came next.

  // With a reference.
  float reference_log_probability = 0;
  double divergence = 0;
  bool same_likeliest = false;
};

struct Comparison {
  Estimate reference_perplexity;
  Estimate perplexity_ratio;
  Estimate mean_divergence;
  Estimate median, p90, p95, p99, p99_9;
  double max_divergence = 0;
  int64_t max_position = 0;  // Of the token after which it occurs, in the text.
  Estimate top1_agreement;
  // Of the probability of the token that came next.
  Estimate mean_probability_change;
  Estimate rms_probability_change;
};

struct Figures {
  int64_t tokens = 0;
  Estimate perplexity;
  std::optional<Comparison> comparison;
};

// The result depends on the order of the tokens in its last bits.
class Tally {
 public:
  explicit Tally(bool compares) : compares_(compares) {}

  void Add(int64_t position, const TokenScore& score);

  // After at least one token.
  Figures Finish() &&;

 private:
  bool compares_;
  RunningMean loss_, reference_loss_, extra_loss_, divergence_, agreement_, change_,
      change_squared_;
  std::vector<float> divergences_;
  double max_divergence_ = 0;
  int64_t max_position_ = 0;
};

}  // namespace assay::measure
