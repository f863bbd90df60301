#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "verify/bench/sweep.h"
#include "verify/session.h"
#include "verify/tokens.h"

namespace assay {

struct BenchRow {
  int ctx_tokens = 0;
  int prefill_tokens = 0;  // Those added since the depth before.
  double prefill_tps = 0;
  int gen_tokens = 0;
  double gen_tps = 0;
  double gen_tps_ss = 0;  // Without the first token.
  double first_token_sec = 0;
  int64_t kvcache_bytes = 0;  // The share of the cache that holds ctx_tokens.
  // What a decoded token reads from the device's memory, and that as a share of the bandwidth.
  int64_t gen_read_bytes = 0;
  double bandwidth_share = 0;
  // Per token, between the host and the device.
  double prefill_bus_bytes = 0;
  double gen_bus_bytes = 0;
};

// After a warm-up: prefills `text` up to each depth, decodes greedily there, and rewinds. A depth
// that is not above the one before starts from nothing. Seeded ids stand in for an empty text.
absl::Status RunBench(Session& session, const Sweep& sweep, Tokens text, double bandwidth,
                      absl::FunctionRef<void(const BenchRow&)> report);

}  // namespace assay
