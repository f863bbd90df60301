#include "base/name_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/status.h"

namespace assay {
namespace {

std::string ErrorText(int error) {
  char text[256] = {};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(text), sizeof(text));
  return text;
}

PCRE2_SPTR Units(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.c_str()); }

}  // namespace

absl::StatusOr<NamePattern> NamePattern::Compile(const std::string& expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  NamePattern pattern;
  pattern.code_.reset(
      pcre2_compile(Units(expression), expression.size(), PCRE2_CASELESS, &error, &offset, nullptr),
      pcre2_code_free);
  if (pattern.code_ == nullptr) {
    return InvalidInput("'%s' is not a regular expression: %s", expression, ErrorText(error));
  }
  return pattern;
}

absl::StatusOr<bool> NamePattern::Matches(const std::string& name) const {
  pcre2_match_data* match = pcre2_match_data_create(1, nullptr);
  const int result = pcre2_match(code_.get(), Units(name), name.size(), 0, 0, match, nullptr);
  pcre2_match_data_free(match);
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  return InvalidInput("the pattern failed on %s: %s", name, ErrorText(result));
}

}  // namespace assay
