// An engine's replies, kept to compare later runs with. docs/audit.md has the format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "verify/audit/cases.h"
#include "verify/audit/results.h"

namespace assay::audit {

class Recording {
 public:
  static constexpr int64_t kMaxBytes = int64_t{64} << 20;

  static std::string Format(const Outcome& outcome);
  static absl::StatusOr<Recording> Parse(absl::string_view text);
  static absl::StatusOr<Recording> Read(const std::string& path);

  // An error unless it holds just these cases, as they are.
  absl::Status CheckCovers(std::span<const Case> cases) const;

  // Adds a problem if the replies differ. The case must be one of those checked.
  void Compare(CaseOutcome& outcome) const;

 private:
  struct Entry {
    std::string request_hash;
    std::vector<std::string> replies;
    std::optional<double> tokens_per_second;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace assay::audit
