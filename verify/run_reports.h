// What `run` and `score` print. Text is safe for a terminal.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "verify/score.h"
#include "verify/setups.h"

namespace assay {

// Empty if it passed; otherwise a sentence that says where to look.
std::string FailureVerdict(const RunReport& report);
std::string FailureVerdict(const Score& score);

std::string RunText(const RunReport& report);
// The wrong answers, then the score. Empty without questions.
std::string ScoreText(const Score& score);

// Each suite's name starts with `title`.
std::string RunJunit(const RunReport& report, const std::string& title);
// Wrong answers fail only together, by the threshold.
std::string ScoreJunit(const absl::StatusOr<Score>& score, const std::string& title);

}  // namespace assay
