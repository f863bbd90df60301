#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace assay {
namespace {

struct Character {
  absl::string_view bytes;
  int32_t code;  // Negative for a byte that is not UTF-8.
};

Character TakeCharacter(absl::string_view& text) {
  int32_t code = -1;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  const Character character = {text.substr(0, length > 0 ? length : 1), length > 0 ? code : -1};
  text.remove_prefix(character.bytes.size());
  return character;
}

// C1 controls, line separators and marks that reorder text.
bool ActsOnTerminal(int32_t code) {
  return (code >= 0x80 && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

size_t DisplayWidth(absl::string_view escaped) {
  size_t width = 0;
  while (!escaped.empty()) width += utf8proc_charwidth(TakeCharacter(escaped).code);
  return width;
}

}  // namespace

std::string EscapeForTerminal(absl::string_view text, LineBreaks breaks) {
  std::string out;
  while (!text.empty()) {
    const auto [bytes, code] = TakeCharacter(text);
    if (code == '\n') {
      out += breaks == LineBreaks::kKeep ? "\n" : "\\n";
    } else if (code == '\t') {
      out += breaks == LineBreaks::kKeep ? "\t" : "\\t";
    } else if (code < ' ' || code == 0x7f) {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(bytes[0]));
    } else if (ActsOnTerminal(code)) {
      absl::StrAppendFormat(&out, "\\u%04x", code);
    } else {
      out.append(bytes.data(), bytes.size());
    }
  }
  return out;
}

std::string FormatSize(int64_t bytes) {
  constexpr absl::string_view kPrefixes = "KMGTPE";
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; amount >= 1023.995; ++prefix) amount /= 1024;
  return absl::StrFormat("%.2f %ciB", amount, kPrefixes[prefix]);
}

std::string FormatCount(int64_t count) {
  constexpr absl::string_view kSuffixes = "KMBT";
  if (count < 1000) return absl::StrCat(count);
  double amount = static_cast<double>(count) / 1000;
  size_t suffix = 0;
  for (; amount >= 999.95 && suffix + 1 < kSuffixes.size(); ++suffix) amount /= 1000;
  return absl::StrFormat("%.*f%c", amount < 10 ? 2 : 1, amount, kSuffixes[suffix]);
}

absl::StatusOr<int64_t> ParseSize(absl::string_view text) {
  constexpr absl::string_view kPrefixes = "kmgt";
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view number = lower;
  absl::ConsumeSuffix(&number, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const size_t power = number.empty() ? 0 : kPrefixes.find(number.back()) + 1;
  if (power != 0) number.remove_suffix(1);

  double bytes = 0;
  if (number.find_first_not_of("0123456789. ") != absl::string_view::npos ||
      !absl::SimpleAtod(number, &bytes) || (power == 0 && (binary || bytes != std::floor(bytes)))) {
    return InvalidInput("\"%s\" is not a size; write it like 1500000, 800M or 1.5GiB", text);
  }
  for (size_t i = 0; i < power; ++i) bytes *= binary ? 1024 : 1000;
  if (bytes > 0x1p53) return InvalidInput("the size %s is too large", text);
  return std::llround(bytes);
}

std::string FormatTable(const std::vector<std::vector<std::string>>& rows,
                        absl::string_view alignments) {
  // One long cell must not pad every other row.
  constexpr size_t kMaxWidth = 72;
  std::vector<size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(DisplayWidth(EscapeForTerminal(row[i])), widths[i], kMaxWidth);
    }
  }
  std::string out;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = EscapeForTerminal(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], DisplayWidth(cell)), ' ');
      absl::StrAppend(&line, alignments[i] == 'r' ? padding + cell : cell + padding, "  ");
    }
    absl::StrAppend(&out, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return out;
}

}  // namespace assay
