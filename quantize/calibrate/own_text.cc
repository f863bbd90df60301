// Many sequences take each step together, so that the weights are read once for all of them. They
// pass for the tokens of one batch, except in the operations that use a cache or a position.

#include "quantize/calibrate/own_text.h"

#include <algorithm>
#include <optional>

#include "base/progress.h"
#include "base/split_mix.h"
#include "base/text.h"
#include "quantize/calibrate/weights.h"
#include "runtime/context.h"
#include "runtime/sampling.h"
#include "runtime/text_chunks.h"

namespace assay::calibrate {
namespace {

constexpr size_t kMostTogether = 256;

// Points the operation of one sequence at its row of the batch's operation.
void TakeRow(AttentionOp& own, const AttentionOp& all, int64_t row) {
  own.qkv = all.qkv + row * all.input_heads() * all.shape.head_size;
  own.out = all.out + row * all.heads * all.shape.head_size;
}

void TakeRow(AppendRowsOp& own, const AppendRowsOp& all, int64_t row) {
  for (int i = 0; i < all.count; ++i)
    own.writers[i].inputs = all.writers[i].inputs + row * all.writers[i].stride();
}

void TakeRow(SelectRowsOp& own, const SelectRowsOp& all, int64_t row) {
  own.queries = all.queries + row * all.heads * all.rows.size;
  own.weights = all.weights + row * all.heads;
}

void TakeRow(AttendRowsOp& own, const AttendRowsOp& all, int64_t row) {
  own.queries = all.queries + row * all.heads * all.recent.size;
  own.out = all.out + row * all.heads * all.recent.size;
}

class Crowd {
 public:
  Crowd(const Workplace& place, const ScriptedModel& model, int size, int length)
      : place_(place),
        model_(model),
        size_(size),
        length_(length),
        arena_(model.recorder),
        logits_(arena_.Allocate<float>(size_t{1} * size * model.model.vocabulary())),
        inputs_(arena_.Allocate<int32_t>(2 * size + 2)),
        fault_(arena_.Copy(std::vector{Fault::kNone})) {}

  absl::Status Prepare(Weights& weights) {
    ASSAY_ASSIGN_OR_RETURN(const Script outline, Record(size_, 1));
    ASSAY_ASSIGN_OR_RETURN(const Script together, weights.Bind(outline));
    std::vector<Script> apart(size_);
    for (Script& script : apart) {
      ASSAY_ASSIGN_OR_RETURN(script, Record(1, length_));
    }
    for (size_t i = 0; i < together.size(); ++i) {
      std::visit(
          [&]<typename Kind>(Kind op) {
            if constexpr (requires { TakeRow(op, op, 0); }) {
              for (int row = 0; row < size_; ++row) {
                TakeRow(std::get<Kind>(apart[row][i]), op, row);
                step_.push_back(apart[row][i]);
              }
            } else {
              if constexpr (std::is_same_v<Kind, LookupOp>) op.consecutive = false;
              step_.emplace_back(std::move(op));
            }
          },
          together[i]);
    }
    return absl::OkStatus();
  }

  // Lengthens sequences that have at least one token. `first` numbers them.
  absl::Status Continue(std::span<Tokens> sequences, int64_t first, ProgressBar* progress) {
    std::vector<Sampler> samplers;
    samplers.reserve(sequences.size());
    for (int64_t i = 0; i < std::ssize(sequences); ++i)
      samplers.emplace_back(Sampling{.temperature = 1, .seed = first + i});
    const size_t vocabulary = model_.model.vocabulary();
    for (int position = 0; position + 1 < length_; ++position) {
      std::vector<int32_t> inputs(2 * size_ + 2, position);
      for (int i = 0; i < size_; ++i) inputs[i] = sequences[i % sequences.size()][position];
      place_.Write(inputs_, inputs);
      Issue(step_, place_.backend);
      ASSAY_ASSIGN_OR_RETURN(const auto site, place_.Read<int32_t>(fault_, 1));
      ASSAY_RETURN_IF_ERROR(FaultStatus(site.front()));
      ASSAY_ASSIGN_OR_RETURN(const auto logits, place_.Read(logits_, size_ * vocabulary));
      place_.pool.ParallelFor(std::ssize(sequences), [&](int64_t i, int /*worker*/) {
        if (std::ssize(sequences[i]) > position + 1) return;
        sequences[i].push_back(
            samplers[i].Choose(logits.subspan(i * vocabulary, vocabulary), position + 1));
      });
      if (progress != nullptr) progress->Advance(std::ssize(sequences));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Script> Record(int tokens, int capacity) {
    const std::unique_ptr<ForwardPass> pass = model_.model.NewPass(arena_, {capacity, tokens});
    ASSAY_RETURN_IF_ERROR(arena_.status());
    const Batch batch = {inputs_, inputs_ + size_, tokens, 0, fault_};
    return model_.recorder.Take([&] {
      pass->RunLayers(batch);
      pass->RunHead(batch, 0, tokens, logits_);
    });
  }

  const Workplace& place_;
  const ScriptedModel& model_;
  int size_, length_;
  Arena arena_;
  float* logits_;
  int32_t* inputs_;  // Each sequence's token, and then their position, at least as many times.
  int32_t* fault_;
  Script step_;
};

// How many sequences run together never changes a token.
absl::StatusOr<int> CrowdSize(const Workplace& place, const Model& model, int length) {
  size_t weights = 0;
  for (const TensorInfo& tensor : place.source.tensors()) weights += tensor.bytes();
  const ContextBytes bytes = Context::Bytes(model, {length, 1});
  const size_t each = bytes.caches + 2 * bytes.activations;
  ASSAY_ASSIGN_OR_RETURN(const size_t free, place.backend.FreeBytes());
  const size_t usable = free / 10 * 8;
  if (weights + each > usable) {
    return InvalidInput(
        "the model takes %s, too much to sample its own text in the %s that %s has free: give "
        "--calibration-text, which needs one layer at a time",
        FormatSize(static_cast<int64_t>(weights)), FormatSize(static_cast<int64_t>(free)),
        place.device.name);
  }
  return static_cast<int>(std::clamp<size_t>((usable - weights) / 2 / each, 1, kMostTogether));
}

// Every other sequence starts a document. The rest start from any token, which spreads the topics.
absl::StatusOr<std::vector<Tokens>> Beginnings(const Metadata& metadata, int vocabulary,
                                               int count) {
  ASSAY_ASSIGN_OR_RETURN(const std::optional<int32_t> start, StartToken(metadata));
  const int64_t document = metadata.GetInt("tokenizer.ggml.bos_token_id").value_or(-1);
  std::vector<Tokens> sequences(count);
  for (int i = 0; i < count; ++i) {
    if (i % 2 == 0 && document >= 0 && document < vocabulary) {
      sequences[i] = {static_cast<int32_t>(document)};
      continue;
    }
    if (start && *start < vocabulary) sequences[i] = {*start};
    sequences[i].push_back(static_cast<int32_t>(SplitMix::At(0, i) % vocabulary));
  }
  return sequences;
}

}  // namespace

absl::StatusOr<std::vector<Tokens>> SampleOwnText(const Workplace& place,
                                                  const ScriptedModel& model, int sequences,
                                                  int length, bool show_progress) {
  ASSAY_ASSIGN_OR_RETURN(const int most, CrowdSize(place, model.model, length));
  const int size = DivideUp(sequences, DivideUp(sequences, most));
  ASSAY_ASSIGN_OR_RETURN(std::vector<Tokens> text,
                         Beginnings(place.source.metadata(), model.model.vocabulary(), sequences));
  Weights weights(place);
  Crowd crowd(place, model, size, length);
  ASSAY_RETURN_IF_ERROR(crowd.Prepare(weights));
  std::optional<ProgressBar> progress;
  if (show_progress) progress.emplace("sampling", int64_t{sequences} * (length - 1));
  for (int first = 0; first < sequences; first += size) {
    ASSAY_RETURN_IF_ERROR(
        crowd.Continue(std::span(text).subspan(first, std::min(size, sequences - first)), first,
                       progress ? &*progress : nullptr));
  }
  return text;
}

}  // namespace assay::calibrate
