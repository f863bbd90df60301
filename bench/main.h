#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"

namespace assay {

// Each benchmark program defines this, to register and run its benchmarks. `arguments` are those
// that are no option of Google Benchmark's, nor an Abseil flag.
absl::Status RunBenchmarks(std::span<const std::string> arguments);

}  // namespace assay
