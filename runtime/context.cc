#include "runtime/context.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "runtime/experts/store.h"

namespace assay {
namespace {

// Logits are far wider than anything else, so they are made a few rows at a time.
constexpr int kLogitRows = 128;

}  // namespace

Context::Context(const Model& model, ContextLimits limits, bool only_counts)
    : model_(model),
      backend_(model.backend()),
      limits_(limits),
      arena_(backend_, only_counts),
      pass_(model.NewPass(arena_, limits)) {
  const size_t rows = std::min(limits.batch, kLogitRows);
  inputs_ = arena_.Allocate<int32_t>(2 + limits.batch);
  results_ = arena_.Allocate<int32_t>(1 + rows);
  logits_ = arena_.Allocate<float>(rows * model.vocabulary());
}

absl::StatusOr<ContextLimits> Context::LimitsFor(const Model& model, int64_t capacity, int batch,
                                                 int rewind) {
  if (capacity < 1) return InvalidInput("there are no tokens to run");
  if (capacity > model.context_length()) {
    return InvalidInput("%d tokens do not fit the model's context of %d", capacity,
                        model.context_length());
  }
  if (batch < 1 || batch > kMaxBatch) {
    return InvalidInput("a batch has from 1 to %d tokens, not %d", kMaxBatch, batch);
  }
  const int positions = static_cast<int>(capacity);
  return ContextLimits{positions, std::min(batch, positions), std::clamp(rewind, 0, positions)};
}

ContextBytes Context::Bytes(const Model& model, const ContextLimits& limits) {
  const Context counted(model, limits, /*only_counts=*/true);
  const size_t caches = counted.pass_->growing_bytes() + counted.pass_->ring_bytes();
  return {caches, counted.arena_.requested_bytes() - caches};
}

absl::StatusOr<std::unique_ptr<Context>> Context::Create(const Model& model, int64_t capacity,
                                                         int batch, int rewind) {
  ASSAY_ASSIGN_OR_RETURN(const ContextLimits limits, LimitsFor(model, capacity, batch, rewind));
  const ExpertStore* experts = model.experts();
  if (experts != nullptr && experts->holdings().empty()) {
    return absl::FailedPreconditionError("the model's experts have not been placed");
  }
  std::unique_ptr<Context> context(new Context(model, limits, /*only_counts=*/false));
  ASSAY_RETURN_IF_ERROR(context->arena_.status());
  ASSAY_RETURN_IF_ERROR(context->pass_->status());
  WriteValue(context->backend_, context->results_, Fault::kNone);
  context->run_one_token_ = [self = context.get()] {
    const Batch single = self->BatchOf(1, 0);
    self->pass_->RunLayers(single);
    self->RunHead(single, 0, 1);
  };
  if (experts == nullptr || experts->is_whole()) {
    context->run_one_token_ = context->backend_.Record(context->run_one_token_);
  }
  return context;
}

size_t Context::cache_bytes() const {
  return pass_->ring_bytes() + pass_->growing_bytes() * history_.size() / limits_.capacity;
}

void Context::Rewind(int position) { history_.resize(std::clamp(position, 0, this->position())); }

absl::StatusOr<int32_t> Context::Predict(std::span<const int32_t> tokens) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<int32_t> next, PredictEach(tokens, tokens.size() - 1));
  return next.front();
}

absl::StatusOr<std::vector<int32_t>> Context::PredictEach(std::span<const int32_t> tokens,
                                                          size_t first_wanted) {
  std::vector<int32_t> next;
  ASSAY_RETURN_IF_ERROR(
      Run(tokens, first_wanted, [&](size_t /*first*/, std::span<const int32_t> likeliest) {
        next.insert(next.end(), likeliest.begin(), likeliest.end());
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
  ASSAY_RETURN_IF_ERROR(pass_->status());
  ASSAY_ASSIGN_OR_RETURN(const auto bytes, backend_.Read(results_, (1 + rows) * sizeof(int32_t)));
  const auto* results = reinterpret_cast<const int32_t*>(bytes.data());
  const int32_t site = results[0];
  if (site == Fault::kNone) return std::vector(results + 1, results + 1 + rows);
  WriteValue(backend_, results_, Fault::kNone);
  return FaultStatus(site);
}

}  // namespace assay
