#include "verify/answers.h"

#include <utf8proc.h>

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "base/status.h"
#include "runtime/tokenizer/unicode.h"

namespace assay {
namespace {

using Match = Expectation::Match;

constexpr absl::string_view kMatchNames[] = {"contains", "starts", "ends", "exact"};

bool IsDigit(char32_t code) { return code >= '0' && code <= '9'; }

// Letters, marks and numbers.
bool IsInWord(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

// With a space at each end.
std::u32string LowerCase(absl::string_view text) {
  const std::string composed = ComposeCharacters(text);
  std::u32string codes = U" ";
  for (absl::string_view rest = composed; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    const int32_t code = character.code == U'\u2212' ? '-' : character.code;
    codes += code == Character::kInvalid ? U' ' : static_cast<char32_t>(utf8proc_tolower(code));
    rest.remove_prefix(character.bytes);
  }
  codes += ' ';
  return codes;
}

// The words of a text, with one space before and after each. A number keeps its leading and inner
// marks, so that "5" is not found in "-5" or "2.5". A wide character is a word, as Chinese and
// Japanese have no spaces.
std::u32string Words(absl::string_view text) {
  const std::u32string codes = LowerCase(text);
  std::u32string words = U" ";
  for (size_t i = 1; i < codes.size(); ++i) {
    const char32_t code = codes[i];
    const bool inner_mark = (code == '.' || code == ',') && IsDigit(codes[i - 1]);
    const bool sign =
        (code == '-' || code == '.') && codes[i - 1] != '.' && !IsInWord(codes[i - 1]);
    const bool kept = IsInWord(code) || ((inner_mark || sign) && IsDigit(codes[i + 1]));
    const bool alone = utf8proc_charwidth(static_cast<int32_t>(code)) == 2;
    if ((!kept || alone) && words.back() != ' ') words += ' ';
    if (kept) words += code;
    if (kept && alone) words += ' ';
  }
  return words;
}

}  // namespace

bool Expectation::IsMetBy(absl::string_view reply) const {
  const std::u32string said = Words(reply);
  return std::ranges::any_of(answers, [&](const std::string& answer) {
    const std::u32string wanted = Words(answer);
    if (match == Match::kContains) return said.find(wanted) != std::u32string::npos;
    if (match == Match::kStarts) return said.starts_with(wanted);
    return match == Match::kEnds ? said.ends_with(wanted) : said == wanted;
  });
}

absl::string_view MatchName(Match match) { return kMatchNames[static_cast<int>(match)]; }

absl::StatusOr<Match> ParseMatch(absl::string_view name) {
  for (size_t i = 0; i < std::size(kMatchNames); ++i) {
    if (absl::EqualsIgnoreCase(name, kMatchNames[i])) return static_cast<Match>(i);
  }
  return InvalidInput("match is \"%s\", not contains, starts, ends or exact", name);
}

bool HasWords(absl::string_view text) { return Words(text).size() > 1; }

}  // namespace assay
