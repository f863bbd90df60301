#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace assay {

// For content, or an attribute in double quotes. What XML cannot hold is spelled out, as for a
// terminal.
std::string EscapeForXml(absl::string_view text);

struct JunitCase {
  enum class Outcome { kPassed, kFailed, kError };

  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::vector<std::string> lines;  // The first is the message, unless it passed.
  double seconds = 0;
};

struct JunitSuite {
  std::string name;
  std::vector<JunitCase> cases;
};

// The report that CI systems read.
std::string FormatJunit(std::span<const JunitSuite> suites);

}  // namespace assay
