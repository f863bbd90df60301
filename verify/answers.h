// Whether a reply gives the answer that a question expects.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace assay {

// Texts are compared word by word, without regard to letter case, punctuation or spacing.
struct Expectation {
  enum class Match { kContains, kStarts, kEnds, kExact };

  std::vector<std::string> answers;  // Any one will do. None means that the case is no question.
  Match match = Match::kContains;

  bool IsMetBy(absl::string_view reply) const;

  bool operator==(const Expectation& other) const = default;
};

absl::string_view MatchName(Expectation::Match match);
absl::StatusOr<Expectation::Match> ParseMatch(absl::string_view name);

// False for a text that every reply would contain.
bool HasWords(absl::string_view text);

}  // namespace assay
