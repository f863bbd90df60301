#include "quantize/calibrate/probes.h"

#include <numeric>

#include "runtime/divergence.h"

namespace assay::calibrate {

absl::StatusOr<Probes> Probes::Create(const Workplace& place, const ScriptedModel& model,
                                      std::vector<Tokens> tokens) {
  ASSAY_ASSIGN_OR_RETURN(auto sequences, Sequences::Create(place, model, std::move(tokens)));
  ASSAY_ASSIGN_OR_RETURN(Stream original, sequences->NewStream());
  Probes probes(place, std::move(sequences), std::move(original));
  probes.vocabulary_ = model.model.vocabulary();
  ASSAY_ASSIGN_OR_RETURN(
      probes.logits_,
      place.backend.Allocate(sizeof(float) * probes.sequences_->length() * probes.vocabulary_));
  return probes;
}

absl::Status Probes::Begin(int block, Weights& originals) {
  outline_ = sequences_->ScriptOf(block, As<float>(logits_));
  ASSAY_ASSIGN_OR_RETURN(bound_, originals.Bind(outline_));
  if (block < sequences_->head()) {
    for (auto& [tensor, stream] : streams_)
      ASSAY_RETURN_IF_ERROR(sequences_->Advance(bound_, stream, stream));
    return absl::OkStatus();
  }
  references_.resize(vocabulary_ * sequences_->count() * sequences_->length());
  ASSAY_RETURN_IF_ERROR(
      ForEachLogits(original_, bound_, [&](int64_t token, std::span<const float> logits) {
        LogSoftmax(logits).Write(Reference(token));
      }));
  for (const auto& [tensor, stream] : std::exchange(streams_, {})) {
    ASSAY_ASSIGN_OR_RETURN(divergences_[tensor], Divergence(stream, bound_));
  }
  return absl::OkStatus();
}

absl::Status Probes::Add(int tensor, Weights& changed) {
  ASSAY_ASSIGN_OR_RETURN(const Script script, changed.Bind(outline_));
  ASSAY_ASSIGN_OR_RETURN(streams_[tensor], sequences_->NewStream());
  return sequences_->Advance(script, original_, streams_[tensor]);
}

absl::Status Probes::End() { return sequences_->Advance(bound_, original_, original_); }

absl::StatusOr<double> Probes::HeadDivergence(Weights& weights) {
  ASSAY_ASSIGN_OR_RETURN(const Script head, weights.Bind(outline_));
  return Divergence(original_, head);
}

absl::Status Probes::ForEachLogits(const Stream& stream, const Script& head,
                                   absl::FunctionRef<void(int64_t, std::span<const float>)> visit) {
  const int64_t length = sequences_->length();
  for (int sequence = 0; sequence < sequences_->count(); ++sequence) {
    sequences_->Enter(stream, sequence);
    Issue(head, place_.backend);
    ASSAY_RETURN_IF_ERROR(sequences_->Check());
    ASSAY_ASSIGN_OR_RETURN(const auto logits,
                           place_.Read(As<float>(logits_), length * vocabulary_));
    place_.pool.ParallelFor(length, [&](int64_t row, int /*worker*/) {
      visit(sequence * length + row, logits.subspan(row * vocabulary_, vocabulary_));
    });
  }
  return absl::OkStatus();
}

absl::StatusOr<double> Probes::Divergence(const Stream& stream, const Script& head) {
  std::vector<double> rows(references_.size() / vocabulary_);
  ASSAY_RETURN_IF_ERROR(
      ForEachLogits(stream, head, [&](int64_t token, std::span<const float> logits) {
        rows[token] = LogSoftmax(logits).DivergenceFrom(Reference(token));
      }));
  return std::accumulate(rows.begin(), rows.end(), 0.0) / static_cast<double>(rows.size());
}

}  // namespace assay::calibrate
