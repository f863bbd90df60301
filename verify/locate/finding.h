#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verify/locate/op_trace.h"

namespace assay::locate {

// How much a trace reads back. Each read waits for the device, which then cannot fuse or overlap
// the operations around it, so a fault may show only in a shallower trace.
enum class Depth {
  kEveryOperation,
  kAttention,  // Only the result of each layer's attention.
  kLogits,     // Nothing but what any run reads. Single tokens take the recorded graph.
};

// Both ends are included.
struct Positions {
  int first = 0;
  int last = 0;
};

// What gave the right results. Each but the trace was first held to the golden's logits.
enum class Reference {
  kTrace,
  kScalar,
  kCpuAndScalar,  // The CPU back end, and the scalar one at the position that differs.
  kCpu,           // The scalar one does not give the golden's logits in this build.
};

struct Location {
  Difference difference;
  int32_t token = 0;
  Positions batch;  // The pass that held the position.
  Depth depth = Depth::kEveryOperation;
  Reference reference = Reference::kTrace;
  // Earlier positions were too costly for the scalar back end, and match only the CPU's.
  int scalar_from = 0;
};

struct Finding {
  std::optional<Location> location;
  std::string note;  // Why there is no location.
};

const char* NameOf(Depth depth);
const char* NameOf(Reference reference);

// Lines for a report.
std::vector<std::string> Describe(const Finding& finding);

}  // namespace assay::locate
