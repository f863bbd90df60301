// What gguf-quantize does, once its command line is parsed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gguf/read_options.h"
#include "pipeline/pipeline.h"
#include "quantize/planner.h"
#include "quantize/tuning_flags.h"
#include "quantize/type_flags.h"

namespace assay {

struct QuantizeFlags {
  std::string input;
  std::vector<std::string> words;  // [OUT] [PRESET [THREADS]]
  std::optional<std::string> recipe, imatrix;
  std::vector<std::string> include_weights, exclude_weights;
  std::vector<std::string> pruned_layers, key_overrides, reuse;
  std::string effort = "fast";
  std::string device;
  std::string simd;
  bool dry_run = false;
  bool json = false;
  ReadOptions read;
  TypeFlags types;
  TuningFlags tuning;
  PlannerOptions planner;  // Only its switches.
  PipelineOptions pipeline = {.show_progress = true};
};

absl::Status RunQuantize(const QuantizeFlags& flags);

}  // namespace assay
