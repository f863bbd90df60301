#include "base/toml.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/status.h"

namespace assay {

absl::StatusOr<toml::table> ParseToml(absl::string_view text) {
  // toml++ recurses for each part of a dotted key, with no limit of its own.
  constexpr int kMaxDotsInLine = 10000;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (std::count(line.begin(), line.end(), '.') > kMaxDotsInLine) {
      return InvalidInput("line %d has more than %d dots; break it up", number, kMaxDotsInLine);
    }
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
