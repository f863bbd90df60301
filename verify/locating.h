// Traces of a golden's cases, and the search for the operation at which one of them fails.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "verify/check.h"

namespace assay {

// Runs the cases again, and gives the bytes of their trace file.
absl::StatusOr<std::string> RecordTrace(Session& session, const Golden& golden);

// `results` are those of the golden's cases. Adds a finding to the one that fails earliest, and
// returns whether there is one. It uses the file at `trace_path` if that exists.
bool LocateFailure(Session& session, const Golden& golden, const std::string& trace_path,
                   std::span<CheckResult> results);

}  // namespace assay
