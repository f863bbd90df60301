#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/arena.h"
#include "runtime/model.h"

namespace assay {

struct ContextBytes {
  size_t caches = 0;
  size_t activations = 0;
};

// One sequence of tokens running through a model. How it is cut into calls and batches never
// changes a result. After an error, Rewind() to a position from before that call.
class Context {
 public:
  static constexpr int kDefaultBatch = 2048;
  static constexpr int kMaxBatch = 32768;
  static constexpr int kDefaultRewind = 256;

  // Receives [rows][vocabulary] logits for the tokens from tokens[first], and each row's likeliest
  // token. Both last only for the call.
  using LogitsSink = absl::FunctionRef<absl::Status(size_t first, std::span<const float> logits,
                                                    std::span<const int32_t> likeliest)>;

  // Checks what Create() takes, and gives the limits of that context.
  static absl::StatusOr<ContextLimits> LimitsFor(const Model& model, int64_t capacity, int batch,
                                                 int rewind);

  // The most that such a context takes from the model's back end.
  static ContextBytes Bytes(const Model& model, const ContextLimits& limits);

  // `model` must outlive the context.
  static absl::StatusOr<std::unique_ptr<Context>> Create(const Model& model, int64_t capacity,
                                                         int batch = kDefaultBatch,
                                                         int rewind = kDefaultRewind);

  int capacity() const { return limits_.capacity; }

  // The number of tokens so far.
  int position() const { return static_cast<int>(history_.size()); }

  // What the caches hold at this position.
  size_t cache_bytes() const;

  // Forgets the tokens from `position` onwards. Behind a window, caches forget too: after more
  // steps back than Create() was told of, the next call first runs the remaining tokens again.
  void Rewind(int position);

  // Appends at least one token and returns the likeliest next one. No logits leave the device.
  absl::StatusOr<int32_t> Predict(std::span<const int32_t> tokens);

  // The same after each of the tokens from tokens[first_wanted] onwards.
  absl::StatusOr<std::vector<int32_t>> PredictEach(std::span<const int32_t> tokens,
                                                   size_t first_wanted);

  // Appends at least one token and hands over, in order, the logits of those from
  // tokens[first_wanted] onwards.
  absl::Status Evaluate(std::span<const int32_t> tokens, size_t first_wanted, LogitsSink sink);

 private:
  // Receives the likeliest tokens that follow tokens[first] onwards, while logits_ has their rows.
  using RowsSink = absl::FunctionRef<absl::Status(size_t first, std::span<const int32_t>)>;

  Context(const Model& model, ContextLimits limits, bool only_counts);

  absl::Status Check(std::span<const int32_t> tokens) const;
  absl::Status Run(std::span<const int32_t> tokens, size_t first_wanted, RowsSink sink);
  absl::Status RunBatches(std::span<const int32_t> tokens, size_t first_wanted, RowsSink sink);
  Batch BatchOf(int count, int first_output) const;
  void RunHead(const Batch& batch, int first, int rows);
  absl::StatusOr<std::vector<int32_t>> ReadLikeliest(int rows);

  const Model& model_;
  Backend& backend_;
  ContextLimits limits_;
  std::vector<int32_t> history_;
  int intact_from_ = 0;  // The earliest position, other than zero, that the caches can go on from.

  Arena arena_;
  std::unique_ptr<ForwardPass> pass_;
  int32_t* inputs_ = nullptr;   // Two positions, then the tokens: one copy carries all.
  int32_t* results_ = nullptr;  // The fault, then the likeliest tokens.
  float* logits_ = nullptr;
  std::function<void()> run_one_token_;
};

}  // namespace assay
