// The traces of a golden's cases, in one zstd frame. docs/locating.md has the format.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "verify/locate/op_trace.h"

namespace assay::locate {

// Before compression: four bytes for each position and step.
inline constexpr int64_t kMaxTraceBytes = int64_t{1} << 30;

// "golden.json" has "golden.trace.zst".
std::string TracePathOf(const std::string& golden);

// Refuses `positions` like those of `sample` if a file could not hold them.
absl::Status CheckTraceSize(const OpTrace& sample, int64_t positions);

class TraceEncoder {
 public:
  // `key` tells the case and its recorded results from all others. Each trace has the same steps.
  void Add(uint64_t key, const OpTrace& trace);

  // The bytes of the file.
  absl::StatusOr<std::string> Finish() const;

 private:
  std::string steps_, cases_, hashes_;
};

absl::StatusOr<OpTrace> ReadTrace(const std::string& path, uint64_t key);

}  // namespace assay::locate
