#include "quantize/calibrate/calibration.h"

#include <algorithm>
#include <utility>

#include "base/float_mode.h"
#include "base/text.h"
#include "gguf/choice_keys.h"
#include "kernels/open_backend.h"
#include "quantize/calibrate/own_text.h"
#include "runtime/text_chunks.h"

namespace assay::calibrate {

Calibration::Calibration(const ModelSource& source, const CalibrationOptions& options,
                         const PipelineOptions& pipeline)
    : source_(source),
      options_(options),
      device_(pipeline.device),
      effort_(pipeline.effort),
      show_progress_(pipeline.show_progress),
      pool_(pipeline.threads) {}

absl::StatusOr<std::unique_ptr<Calibration>> Calibration::Create(const ModelSource& source,
                                                                 const CalibrationOptions& options,
                                                                 const PipelineOptions& pipeline) {
  std::unique_ptr<Calibration> calibration(new Calibration(source, options, pipeline));
  ASSAY_RETURN_IF_ERROR(calibration->Open());
  return calibration;
}

absl::Status Calibration::Open() {
  ASSAY_ASSIGN_OR_RETURN(backend_, OpenBackend(device_, pool_));
  place_.emplace(Workplace{source_, device_, *backend_, pool_, effort_});
  recorder_ = std::make_unique<Recorder>(*backend_);
  absl::StatusOr<std::unique_ptr<Model>> model = Model::Outline(source_, *recorder_);
  ASSAY_RETURN_IF_ERROR(WithContext(model.status(), "calibrating has to run the model"));
  model_ = *std::move(model);
  length_ = std::min({options_.length, options_.tokens, model_->context_length()});
  if (length_ < CalibrationOptions::kLeastLength) {
    return InvalidInput("calibrating takes sequences of at least %d tokens, not %d",
                        CalibrationOptions::kLeastLength, length_);
  }
  sequences_ = options_.tokens / length_;
  if (options_.text) ASSAY_RETURN_IF_ERROR(ReadText(*options_.text));
  ASSAY_ASSIGN_OR_RETURN(const auto one, Sequences::Create(*place_, scripted(), {Tokens(length_)}));
  FindTensors(*one);
  return CheckRoom(*one);
}

// A longer text gives chunks from all over it.
absl::Status Calibration::ReadText(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(source_.metadata()));
  ASSAY_ASSIGN_OR_RETURN(
      const TextChunks chunks,
      ReadTextChunks(path, tokenizer, {.length = length_, .parse_special = true}));
  sequences_ = std::min(sequences_, chunks.count());
  for (int64_t i = 0; i < sequences_; ++i) {
    text_.push_back(chunks.Chunk(static_cast<int>(i * chunks.count() / sequences_)));
    if (const int32_t token = std::ranges::max(text_.back()); token >= model_->vocabulary()) {
      return InvalidInput("%s has the token %d, which is not among the model's %d", path, token,
                          model_->vocabulary());
    }
  }
  return absl::OkStatus();
}

void Calibration::FindTensors(Sequences& one) {
  for (int block = 0; block <= one.head(); ++block) {
    for (const Op& op : one.ScriptOf(block)) {
      for (const Matrix& matrix : MatricesOf(op)) {
        if (!run_tensors_.insert(matrix.tensor).second) tied_tensor_ = matrix.tensor;
      }
    }
  }
}

// The host hands out memory that it lacks, and the run would be killed only much later.
absl::Status Calibration::CheckRoom(const Sequences& one) const {
  const auto needed = static_cast<int64_t>(2 * one.BytesPerSequence() * sequences_);
  ASSAY_ASSIGN_OR_RETURN(const int64_t free, backend_->FreeBytes());
  if (needed < free) return absl::OkStatus();
  return InvalidInput(
      "the activations of %d tokens take %s, and %s has %s free: lower --calibration-tokens",
      tokens(), FormatSize(needed), device_.name, FormatSize(free));
}

absl::Status Calibration::MakeText() {
  if (!text_.empty()) return absl::OkStatus();
  ASSAY_ASSIGN_OR_RETURN(text_,
                         SampleOwnText(*place_, scripted(), sequences_, length_, show_progress_));
  return absl::OkStatus();
}

absl::StatusOr<Costs> Calibration::Measure(const Candidates& candidates) {
  const ScopedDefaultFloatMode float_mode;
  ASSAY_RETURN_IF_ERROR(MakeText());
  ASSAY_ASSIGN_OR_RETURN(Sensitivity found,
                         MeasureSensitivity(*place_, scripted(), text_, candidates,
                                            options_.compensation, show_progress_));
  if (found.tied) tied_moments_ = std::move(found.tied);
  return std::move(found.costs);
}

void Calibration::Claim(Plan& plan) const {
  plan.metadata.Set(kCalibrationTokensKey, static_cast<uint32_t>(tokens()));
  for (PlannedTensor& tensor : plan.tensors) {
    tensor.supplied =
        IsSearched(source_, tensor) && run_tensors_.contains(static_cast<int>(tensor.source));
  }
}

absl::StatusOr<Coverage> Calibration::Supply(const Plan& plan, PipelineOptions::Sink sink) {
  const ScopedDefaultFloatMode float_mode;
  SweepOptions sweep = {.compensation = options_.compensation, .show_progress = show_progress_};
  std::map<int, size_t> places;
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    if (!plan.tensors[i].supplied) continue;
    const auto tensor = static_cast<int>(plan.tensors[i].source);
    sweep.types[tensor] = plan.tensors[i].type;
    places[tensor] = i;
  }
  if (places.empty()) return Coverage();
  ASSAY_RETURN_IF_ERROR(MakeText());
  if (tied_tensor_ && places.contains(*tied_tensor_) && !tied_moments_)
    ASSAY_RETURN_IF_ERROR(Measure({{*tied_tensor_, {}}}).status());
  sweep.tied = tied_moments_;
  ASSAY_ASSIGN_OR_RETURN(const auto sequences, Sequences::Create(*place_, scripted(), text_));
  return Sweep(*place_, *sequences, std::move(sweep),
               [&](int tensor, const EncodedTensor& encoded) {
                 return sink(places.at(tensor), encoded.bytes, encoded.codebooks);
               });
}

}  // namespace assay::calibrate
