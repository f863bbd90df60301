// Names the first token, layer and operation at which a run leaves its golden.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "verify/locate/finding.h"
#include "verify/locate/tracer.h"

namespace assay::locate {

// A model that gives wrong results, on the tracer.
struct Suspect {
  const GgufReader& file;
  const Model& model;
  ModelOptions options;
  Tracer& tracer;
  Context& context;
};

struct Sequence {
  std::vector<int32_t> tokens;
  // Ways to cut all of them into batches, none larger than the context's. They are tried in turn.
  std::vector<std::vector<int>> cuts;
  // The first positions whose results are not the recorded ones, as far as the trace reaches.
  std::function<std::optional<Positions>(const OpTrace&)> first_wrong;
};

// The multiplications that a replay may spend on each back end. For an 8B model these allow about
// 6,000 positions on the CPU's, and 64 on the scalar one.
struct Budget {
  double cpu = 0x1p46;
  double scalar = 0x1p39;
};

// Compares with `recorded` if there is one, and otherwise with a replay on the host. An error means
// that a device failed.
absl::StatusOr<Finding> Locate(const Suspect& suspect, const Sequence& sequence,
                               const OpTrace* recorded, ThreadPool& pool,
                               const Budget& budget = {});

}  // namespace assay::locate
