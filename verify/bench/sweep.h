// The depths of context at which a benchmark stops.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace assay {

// As on the command line. Zero and empty stand for an option that is not given.
struct Sweep {
  int ctx_start = 0;
  int ctx_max = 0;
  int step_incr = 2048;
  std::string step_mul;
  std::string depths;  // Separated by commas, in place of the four above.
  int gen_tokens = 128;
  int repeat = 1;  // Each time is the median of this many.
};

// Each leaves room for gen_tokens. Only a list can have one that is not above the one before.
absl::StatusOr<std::vector<int>> DepthsOf(const Sweep& sweep, int context_length);

}  // namespace assay
