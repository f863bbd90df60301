// Measures the KL divergence that a change of one tensor causes. A probe is a copy of a few
// sequences that meets the changed tensor and then goes on through the original model, so the
// model is read once for all of them.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "quantize/calibrate/sequences.h"
#include "quantize/calibrate/weights.h"

namespace assay::calibrate {

class Probes {
 public:
  static absl::StatusOr<Probes> Create(const Workplace& place, const ScriptedModel& model,
                                       std::vector<Tokens> tokens);

  // Takes the earlier probes through a block. At the head, that gives their divergences.
  absl::Status Begin(int block, Weights& originals);

  // A probe that meets `changed` in this block.
  absl::Status Add(int tensor, Weights& changed);

  absl::Status End();

  // At the head: of the original sequences, if the head has these weights.
  absl::StatusOr<double> HeadDivergence(Weights& weights);

  // At the head, by tensor.
  const std::map<int, double>& divergences() const { return divergences_; }

 private:
  Probes(const Workplace& place, std::unique_ptr<Sequences> sequences, Stream original)
      : place_(place), sequences_(std::move(sequences)), original_(std::move(original)) {}

  // Calls visit(token, logits) for every token, in parallel.
  absl::Status ForEachLogits(const Stream& stream, const Script& head,
                             absl::FunctionRef<void(int64_t, std::span<const float>)> visit);
  absl::StatusOr<double> Divergence(const Stream& stream, const Script& head);
  std::span<float> Reference(int64_t token) {
    return std::span(references_).subspan(token * vocabulary_, vocabulary_);
  }

  const Workplace& place_;
  std::unique_ptr<Sequences> sequences_;
  Stream original_;
  std::map<int, Stream> streams_;
  Script outline_, bound_;  // Of the block at hand.
  size_t vocabulary_ = 0;
  Buffer logits_ = {nullptr, nullptr};
  std::vector<float> references_;  // Log-probabilities.
  std::map<int, double> divergences_;
};

}  // namespace assay::calibrate
