// Checks one golden on several devices, placements of experts and batch sizes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "verify/check.h"
#include "verify/score.h"

namespace assay {

// As typed. Every combination is run, and an empty list stands for the session's own option.
struct SetupLists {
  std::string batches;  // With commas between them, as devices and instruction sets.
  std::vector<std::string> placements;  // Each is "auto", or owners with commas between them.
  bool no_locate = false;
  std::string trace;  // The file that LocateFailure() looks for.
};

struct SetupReport {
  std::string device;
  std::string placement;  // Empty unless owners were named.
  int batch = 0;
  std::vector<OwnerReport> owners;
  std::vector<CheckResult> cases;

  std::string name() const;
  int failures() const;
};

struct RunReport {
  enum class Cause { kNone, kModel, kBuild, kTokenizer, kScore, kError };

  std::vector<CheckResult> identity;  // The model, then any tokenizer.
  std::vector<SetupReport> setups;
  Score score;
  absl::Status error;  // What kept the rest from being checked.

  // The gravest.
  Cause cause() const;
};

// Giving back a GPU's memory takes a while, so it keeps its last session, and a verdict need not
// wait for that.
class GoldenRun {
 public:
  // `options.device` and `options.simd` may be lists too.
  GoldenRun(const SessionOptions& options, const SetupLists& lists, const Golden& golden);

  const RunReport& report() const { return report_; }

 private:
  absl::Status RunAll(const SessionOptions& options, const SetupLists& lists);
  absl::Status RunSession(SessionOptions options, const std::vector<int>& batches);

  const Golden& golden_;
  const SetupLists lists_;
  RunReport report_;
  std::unique_ptr<Session> session_;
};

}  // namespace assay
