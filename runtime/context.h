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

// One sequence of tokens running through a model. How it is cut into calls and batches never
// changes a result. After an error, Rewind() to a position from before that call.
class Context {
 public:
  static constexpr int kDefaultBatch = 2048;
  static constexpr int kMaxBatch = 32768;

  // Receives [rows][vocabulary] logits for the tokens from tokens[first], and each row's likeliest
  // token. Both last only for the call.
  using LogitsSink = absl::FunctionRef<absl::Status(size_t first, std::span<const float> logits,
                                                    std::span<const int32_t> likeliest)>;

  // `model` must outlive the context.
  static absl::StatusOr<std::unique_ptr<Context>> Create(const Model& model, int64_t capacity,
                                                         int batch = kDefaultBatch);

  // The number of tokens so far.
  int position() const { return position_; }
  size_t cache_bytes() const { return pass_->cache_bytes(); }

  // Forgets the tokens from `position` onwards.
  void Rewind(int position);

  // Appends at least one token and returns the likeliest next one. No logits leave the device.
  absl::StatusOr<int32_t> Predict(std::span<const int32_t> tokens);

  // Appends at least one token and hands over, in order, the logits of those from
  // tokens[first_wanted] onwards.
  absl::Status Evaluate(std::span<const int32_t> tokens, size_t first_wanted, LogitsSink sink);

 private:
  // Receives the likeliest tokens that follow tokens[first] onwards, while logits_ has their rows.
  using RowsSink = absl::FunctionRef<absl::Status(size_t first, std::span<const int32_t>)>;

  Context(const Model& model, ContextLimits limits);

  absl::Status Check(std::span<const int32_t> tokens) const;
  absl::Status Run(std::span<const int32_t> tokens, size_t first_wanted, RowsSink sink);
  Batch BatchOf(int count, int first_output) const;
  void RunHead(const Batch& batch, int first, int rows);
  absl::StatusOr<std::vector<int32_t>> ReadLikeliest(int rows);

  const Model& model_;
  Backend& backend_;
  ContextLimits limits_;
  int position_ = 0;

  Arena arena_;
  std::unique_ptr<ForwardPass> pass_;
  int32_t* inputs_ = nullptr;   // The position, then the tokens: one copy carries both.
  int32_t* results_ = nullptr;  // The fault, then the likeliest tokens.
  float* logits_ = nullptr;
  std::function<void()> run_one_token_;
};

}  // namespace assay
