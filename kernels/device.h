#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

// Where work runs. The choice never changes a result.
struct Device {
  enum class Kind { kScalar, kCpu, kCuda };

  Kind kind = Kind::kCpu;
  int index = 0;     // Among the GPUs.
  std::string name;  // For people, such as "cuda:0 (NVIDIA H100 80GB HBM3)".
};

// Takes auto, cpu, scalar, cuda or cuda:N. `auto` is the first GPU if there is one, else the CPU.
// A GPU that is missing, or that this build has no code for, is kUnavailable.
absl::StatusOr<Device> OpenDevice(absl::string_view request);

}  // namespace assay
