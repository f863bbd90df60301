// Puts cases to another engine, and judges its replies.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "verify/audit/cases.h"
#include "verify/audit/engine.h"
#include "verify/audit/prompts.h"
#include "verify/audit/recording.h"
#include "verify/audit/results.h"

namespace assay::audit {

struct AuditPlan {
  Api api = Api::kAuto;
  int warm_ups = 0;  // Runs of each case that are scored, but neither timed nor compared.
  int repeats = 1;   // Runs that must give the same replies.
  bool logprobs = true;
  Limits limits = kDefaultLimits;
  int context_length = 0;
  Reference* reference = nullptr;  // Without one, nothing is scored.
  const Recording* recording = nullptr;
};

// `engine` is connected. What it does wrong is in the outcome. An error means that a case cannot be
// sent, that the reference failed, or that the engine refuses every request.
absl::StatusOr<Outcome> RunAudit(Engine& engine, const ModelSource& model, const Spelling& spelling,
                                 std::span<const Case> cases, const AuditPlan& plan);

}  // namespace assay::audit
