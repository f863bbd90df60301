// Runs a model on a text, one block at a time, to price its types and to round its weights. The
// results are the same on every device. docs/calibration.md has the method.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "pipeline/pipeline.h"
#include "quantize/calibrate/compensation.h"
#include "quantize/calibrate/sensitivity.h"
#include "quantize/calibrate/sweep.h"

namespace assay::calibrate {

struct CalibrationOptions {
  static constexpr int kMaxTokens = 1 << 22;
  static constexpr int kLeastLength = 8;
  static constexpr int kMaxLength = 1 << 14;

  std::optional<std::string> text;  // A file. Without one, the model samples its own.
  int tokens = 1 << 16;             // At most.
  int length = 512;                 // Of each sequence, if the model allows.
  Compensation compensation = Compensation::kFull;

  bool operator==(const CalibrationOptions&) const = default;
};

class Calibration {
 public:
  // Checks the model and reads any text, but runs nothing yet. `source` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Calibration>> Create(const ModelSource& source,
                                                             const CalibrationOptions& options,
                                                             const PipelineOptions& pipeline);

  int64_t tokens() const { return int64_t{sequences_} * length_; }

  absl::StatusOr<Costs> Measure(const Candidates& candidates);

  // Marks the tensors that Supply() will make, and notes the calibration in the metadata.
  void Claim(Plan& plan) const;

  absl::StatusOr<Coverage> Supply(const Plan& plan, PipelineOptions::Sink sink);

 private:
  Calibration(const ModelSource& source, const CalibrationOptions& options,
              const PipelineOptions& pipeline);

  absl::Status Open();
  absl::Status ReadText(const std::string& path);
  void FindTensors(Sequences& one);
  absl::Status CheckRoom(const Sequences& one) const;
  absl::Status MakeText();
  ScriptedModel scripted() const { return {*recorder_, *model_}; }

  const ModelSource& source_;
  const CalibrationOptions options_;
  const Device device_;
  const Effort effort_;
  const bool show_progress_;
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
  std::optional<Workplace> place_;
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<Model> model_;

  int sequences_ = 0;
  int length_ = 0;
  std::vector<Tokens> text_;
  std::set<int> run_tensors_;
  std::optional<int> tied_tensor_;
  std::optional<Moments> tied_moments_;
};

}  // namespace assay::calibrate
