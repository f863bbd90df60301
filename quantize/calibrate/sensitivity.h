// Finds what each type costs each tensor in KL divergence.
#pragma once

#include <optional>
#include <span>

#include "quantize/calibrate/compensation.h"
#include "quantize/calibrate/costs.h"
#include "quantize/calibrate/moments.h"
#include "quantize/calibrate/sequences.h"

namespace assay::calibrate {

struct Sensitivity {
  Costs costs;
  // For a candidate that is both the token table and the output matrix: moments that weigh its
  // errors in both uses. It must be rounded before the layers, which feed it.
  std::optional<Moments> tied;
};

// Takes a part of the text. A candidate that the model does not run gets no costs.
absl::StatusOr<Sensitivity> MeasureSensitivity(const Workplace& place, const ScriptedModel& model,
                                               std::span<const Tokens> text,
                                               const Candidates& candidates,
                                               Compensation compensation, bool show_progress);

}  // namespace assay::calibrate
