#include "runtime/context.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace assay {
namespace {

// Logits are far wider than anything else, so they are made a few rows at a time.
constexpr int kLogitRows = 128;

constexpr int32_t kLogitsSite = Fault::kNone - 1;

// See architectures/parts.h.
std::string DescribeFault(int32_t site) {
  if (site == 0) return "the embedding";
  if (site == kLogitsSite) return "the output layer";
  return absl::StrFormat("the %s of layer %d", site % 2 == 1 ? "attention" : "feed-forward block",
                         (site - 1) / 2);
}

void ClearFault(Backend& backend, int32_t* fault) {
  backend.Write(fault, std::as_bytes(std::span(&Fault::kNone, 1)));
}

}  // namespace

Context::Context(const Model& model, ContextLimits limits)
    : model_(model), backend_(model.backend()), limits_(limits), arena_(backend_) {}

absl::StatusOr<std::unique_ptr<Context>> Context::Create(const Model& model, int64_t capacity,
                                                         int batch, int rewind) {
  if (capacity < 1) return InvalidInput("there are no tokens to run");
  if (capacity > model.context_length()) {
    return InvalidInput("%d tokens do not fit the model's context of %d", capacity,
                        model.context_length());
  }
  if (batch < 1 || batch > kMaxBatch) {
    return InvalidInput("a batch has from 1 to %d tokens, not %d", kMaxBatch, batch);
  }
  const int positions = static_cast<int>(capacity);
  const ContextLimits limits = {positions, std::min(batch, positions),
                                std::clamp(rewind, 0, positions)};
  const size_t rows = std::min(limits.batch, kLogitRows);

  std::unique_ptr<Context> context(new Context(model, limits));
  Arena& arena = context->arena_;
  context->pass_ = model.NewPass(arena, limits);
  context->inputs_ = arena.Allocate<int32_t>(2 + limits.batch);
  context->results_ = arena.Allocate<int32_t>(1 + rows);
  context->logits_ = arena.Allocate<float>(rows * model.vocabulary());
  ASSAY_RETURN_IF_ERROR(arena.status());
  ClearFault(context->backend_, context->results_);
  context->run_one_token_ = context->backend_.Record([self = context.get()] {
    const Batch single = self->BatchOf(1, 0);
    self->pass_->RunLayers(single);
    self->RunHead(single, 0, 1);
  });
  return context;
}

size_t Context::cache_bytes() const {
  return pass_->ring_bytes() + pass_->growing_bytes() * history_.size() / limits_.capacity;
}

void Context::Rewind(int position) { history_.resize(std::clamp(position, 0, this->position())); }

absl::StatusOr<int32_t> Context::Predict(std::span<const int32_t> tokens) {
  int32_t next = 0;
  ASSAY_RETURN_IF_ERROR(
      Run(tokens, tokens.size() - 1, [&](size_t /*first*/, std::span<const int32_t> likeliest) {
        next = likeliest.front();
        return absl::OkStatus();
      }));
  return next;
}

absl::Status Context::Evaluate(std::span<const int32_t> tokens, size_t first_wanted,
                               LogitsSink sink) {
  return Run(tokens, first_wanted, [&](size_t first, std::span<const int32_t> likeliest) {
    const size_t count = likeliest.size() * model_.vocabulary();
    const auto bytes = backend_.Read(logits_, count * sizeof(float));
    if (!bytes.ok()) return bytes.status();
    return sink(first, {reinterpret_cast<const float*>(bytes->data()), count}, likeliest);
  });
}

absl::Status Context::Check(std::span<const int32_t> tokens) const {
  if (tokens.empty()) return InvalidInput("there are no tokens to run");
  if (history_.size() + tokens.size() > static_cast<size_t>(limits_.capacity)) {
    return InvalidInput("%d tokens do not fit a context of %d", history_.size() + tokens.size(),
                        limits_.capacity);
  }
  for (const int32_t token : tokens) {
    if (token < 0 || token >= model_.vocabulary()) {
      return InvalidInput("token %d is not among the model's %d", token, model_.vocabulary());
    }
  }
  return absl::OkStatus();
}

absl::Status Context::Run(std::span<const int32_t> tokens, size_t first_wanted, RowsSink sink) {
  ASSAY_RETURN_IF_ERROR(Check(tokens));
  if (position() < intact_from_) {
    intact_from_ = 0;
    const std::vector<int32_t> again = std::exchange(history_, {});
    ASSAY_RETURN_IF_ERROR(RunBatches(again, again.size(), sink));
  }
  return RunBatches(tokens, first_wanted, sink);
}

absl::Status Context::RunBatches(std::span<const int32_t> tokens, size_t first_wanted,
                                 RowsSink sink) {
  std::vector<int32_t> inputs;
  for (size_t done = 0; done < tokens.size(); done += limits_.batch) {
    const int count = static_cast<int>(std::min<size_t>(limits_.batch, tokens.size() - done));
    const int first_output = static_cast<int>(std::clamp(first_wanted, done, done + count) - done);
    inputs = {position(), position() + first_output};
    inputs.insert(inputs.end(), &tokens[done], &tokens[done] + count);
    backend_.Write(inputs_, std::as_bytes(std::span(inputs)));
    history_.insert(history_.end(), &tokens[done], &tokens[done] + count);
    if (pass_->ring_bytes() > 0) intact_from_ = std::max(intact_from_, position() - limits_.rewind);

    const Batch batch = BatchOf(count, first_output);
    const bool recorded = count == 1 && first_output == 0;
    recorded ? run_one_token_() : pass_->RunLayers(batch);
    for (int first = first_output; first < count; first += kLogitRows) {
      const int rows = std::min(kLogitRows, count - first);
      if (!recorded) RunHead(batch, first, rows);
      ASSAY_ASSIGN_OR_RETURN(const std::vector<int32_t> likeliest, ReadLikeliest(rows));
      ASSAY_RETURN_IF_ERROR(sink(done + first, likeliest));
    }
  }
  return first_wanted < tokens.size() ? absl::OkStatus() : ReadLikeliest(0).status();
}

Batch Context::BatchOf(int count, int first_output) const {
  return {.tokens = inputs_ + 2,
          .position = inputs_,
          .count = count,
          .first_output = first_output,
          .fault = results_};
}

void Context::RunHead(const Batch& batch, int first, int rows) {
  pass_->RunHead(batch, first, rows, logits_);
  backend_.Argmax({.values = logits_,
                   .tokens = rows,
                   .columns = model_.vocabulary(),
                   .out = results_ + 1,
                   .fault = {batch.fault, kLogitsSite}});
}

absl::StatusOr<std::vector<int32_t>> Context::ReadLikeliest(int rows) {
  ASSAY_ASSIGN_OR_RETURN(const auto bytes, backend_.Read(results_, (1 + rows) * sizeof(int32_t)));
  const auto* results = reinterpret_cast<const int32_t*>(bytes.data());
  const int32_t site = results[0];
  if (site == Fault::kNone) return std::vector(results + 1, results + 1 + rows);
  ClearFault(backend_, results_);
  return InvalidInput("%s gave an activation that is not finite, or far too large",
                      DescribeFault(site));
}

}  // namespace assay
