#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "verify/session.h"

namespace assay {

// Frontiers are ctx_start, then every step_incr tokens, and last ctx_max.
struct Sweep {
  int ctx_start = 0;  // Zero means 2,048, or less if ctx_max or the model's context is short.
  int ctx_max = 0;    // Zero means ctx_start.
  int step_incr = 2048;
  int gen_tokens = 128;
  int repeat = 1;  // Each time is the median of this many.
};

struct BenchRow {
  int ctx_tokens = 0;
  int prefill_tokens = 0;  // Those added since the frontier before.
  double prefill_tps = 0;
  int gen_tokens = 0;
  double gen_tps = 0;
  double gen_tps_ss = 0;  // Without the first token.
  double first_token_sec = 0;
  int64_t kvcache_bytes = 0;  // The share of the cache that holds ctx_tokens.
  // Per token, between the host and the device.
  double prefill_bus_bytes = 0;
  double gen_bus_bytes = 0;
};

// After a warm-up: prefills seeded ids up to each frontier, decodes greedily there, and rewinds.
absl::Status RunBench(Session& session, Sweep sweep,
                      absl::FunctionRef<void(const BenchRow&)> report);

}  // namespace assay
