// The options that place experts, and what is said about them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/experts/store.h"

namespace assay {

// Takes each --expert-owner, "DEVICE" or "DEVICE=FIRST-LAST", and --expert-rates, which is empty or
// has a number for each. The owners have no back ends yet.
absl::StatusOr<std::vector<ExpertOwner>> ParseOwners(const std::vector<std::string>& owners,
                                                     absl::string_view rates);

// An owner, and the work that it has done so far.
struct OwnerReport {
  std::string device;
  ExpertRange range;
  int64_t bytes = 0;
  std::optional<Rates> rates;  // As multiples of the slowest owner's.
  double share = 0;            // Of all routes.
  double slots = 0;            // Of a token's routes, on average.
};

std::vector<OwnerReport> ReportOwners(const ExpertStore& store);

std::string DescribeHolding(const OwnerReport& owner);
std::string DescribeShare(const OwnerReport& owner);

}  // namespace assay
