// Shows a plan: what each tensor becomes, why, and what the file will weigh.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "quantize/planner.h"

namespace assay {

enum class ReportStyle {
  kSummary,  // Totals by type, fallbacks, and the engines that can run the result.
  kTensors,  // A line for each tensor first.
  kJson,
};

// `device` names the one that encodes, and is empty for a dry run.
absl::StatusOr<std::string> DescribePlan(const ModelSource& source, const ExplainedPlan& plan,
                                         ReportStyle style, const std::string& device = "");

}  // namespace assay
