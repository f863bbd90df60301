// The flags that calibrate, and those that choose types for a size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cli.h"
#include "quantize/choose/chooser.h"

namespace assay {

struct TuningFlags {
  void AddTo(Command& tool);

  bool has_target() const { return target_size || target_bits > 0; }
  bool calibrates() const { return calibrate || calibration.text; }

  // Each is empty if it was not asked for. Flags that would then do nothing are an error.
  absl::StatusOr<std::optional<Target>> ToTarget() const;
  absl::StatusOr<std::optional<calibrate::CalibrationOptions>> ToCalibration() const;

  std::optional<std::string> target_size;
  double target_bits = 0;
  std::vector<std::string> types;
  std::string engine;
  std::optional<std::string> saved_recipe;

  bool calibrate = false;
  calibrate::CalibrationOptions calibration;
  std::string compensation = "full";
};

}  // namespace assay
