#include "base/toml.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {
namespace {

// No fewer than the dots in the line's keys whose values are lists or tables.
int64_t DotsBeforeNestedValues(absl::string_view line) {
  int64_t dots = 0;
  int64_t counted = 0;
  char last = 0;
  for (const char c : line) {
    if (c == '.') ++dots;
    if (last == '=' && (c == '[' || c == '{')) counted = dots;
    if (c != ' ' && c != '\t') last = c;
  }
  return counted;
}

}  // namespace

absl::StatusOr<toml::table> ParseToml(absl::string_view text) {
  // toml++ recurses for each part of a dotted key, with no limit of its own.
  constexpr int kMaxDotsInLine = 10000;
  int64_t nested_dots = 0;  // Values go on over many lines, and their depths add up.
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (std::count(line.begin(), line.end(), '.') > kMaxDotsInLine) {
      return InvalidInput("line %d has more than %d dots; break it up", number, kMaxDotsInLine);
    }
    nested_dots += DotsBeforeNestedValues(line);
    if (nested_dots > kMaxDotsInLine) return InvalidInput("line %d: keys nest too deep", number);
  }
  try {
    return toml::parse(std::string_view(text.data(), text.size()));
  } catch (const toml::parse_error& error) {
    return FaultAt(error.source(), error.what());
  }
}

absl::Status FaultAt(const toml::source_region& where, absl::string_view complaint) {
  return InvalidInput("line %d: %s", where.begin.line, complaint);
}

}  // namespace assay
