#pragma once

#include <vector>

#include "quantize/calibrate/sequences.h"

namespace assay::calibrate {

// Text that the model samples itself, from fixed seeds. Unlike the rest of calibration, this needs
// the whole model in the device's memory.
absl::StatusOr<std::vector<Tokens>> SampleOwnText(const Workplace& place,
                                                  const ScriptedModel& model, int sequences,
                                                  int length, bool show_progress);

}  // namespace assay::calibrate
