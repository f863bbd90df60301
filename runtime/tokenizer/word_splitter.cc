#include "runtime/tokenizer/word_splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdint>

#include "base/status.h"
#include "runtime/tokenizer/unicode.h"

namespace assay {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

absl::Status PatternError(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return InvalidInput("cannot cut text into words: %s", reinterpret_cast<char*>(message.data()));
}

// PCRE2's \s also matches U+180E. Unicode's White_Space, which the patterns mean, does not.
std::string SpellOutWhiteSpace(const std::string& pattern) {
  const std::string white_space = R"(\t-\r\x{85}\p{Z})";
  std::string out;
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '\\') {
      if (pattern[i] == '[' || pattern[i] == ']') in_class = pattern[i] == '[';
      out += pattern[i];
    } else if (const char escaped = pattern[++i]; escaped == 's') {
      out += in_class ? white_space : "[" + white_space + "]";
    } else if (escaped == 'S') {
      out += "[^" + white_space + "]";
    } else {
      out += {'\\', escaped};
    }
  }
  return out;
}

// Takes from the front of `text` all that is UTF-8, or all that is not.
absl::string_view TakeRun(absl::string_view& text, bool valid) {
  const absl::string_view whole = text;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if ((character.code != Character::kInvalid) != valid) break;
    text.remove_prefix(character.bytes);
  }
  return whole.substr(0, whole.size() - text.size());
}

}  // namespace

struct WordSplitter::Pattern {
  Owned<pcre2_code> code;
};

// What PCRE2 needs for one thread.
class WordSplitter::Search {
 public:
  Search(const WordSplitter& splitter, Visit visit) : splitter_(splitter), visit_(visit) {
    // The patterns backtrack once over a run, which may be longer than the default limit.
    pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  // Applies the patterns from `level` onwards. Returns a PCRE2 error, or zero.
  int Split(absl::string_view text, size_t level) {  // NOLINT(misc-no-recursion)
    if (text.empty()) return 0;
    if (level == splitter_.patterns_.size()) {
      visit_(text);
      return 0;
    }
    const pcre2_code* code = splitter_.patterns_[level]->code.get();
    for (size_t done = 0; done < text.size();) {
      const int result = pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                     done, PCRE2_NO_UTF_CHECK, match_.get(), context_.get());
      if (result == PCRE2_ERROR_NOMATCH) return Split(text.substr(done), level + 1);
      if (result < 0) return result;
      const size_t start = bounds_[0];
      const size_t end = bounds_[1];
      if (const int error = Split(text.substr(done, start - done), level + 1)) return error;
      if (const int error = Split(text.substr(start, end - start), level + 1)) return error;
      done = end;
    }
    return 0;
  }

 private:
  const WordSplitter& splitter_;
  Visit visit_;
  Owned<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                      pcre2_match_context_free};
  Owned<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  const PCRE2_SIZE* bounds_ = pcre2_get_ovector_pointer(match_.get());
};

absl::StatusOr<WordSplitter> WordSplitter::Create(std::span<const std::string> patterns) {
  WordSplitter splitter;
  for (const std::string& pattern : patterns) {
    const std::string source = SpellOutWhiteSpace(pattern);
    int error = 0;
    PCRE2_SIZE offset = 0;
    Owned<pcre2_code> code(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                         PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
                           pcre2_code_free);
    if (code == nullptr) return PatternError(error);
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Where this fails, PCRE2 interprets.
    splitter.patterns_.push_back(std::make_shared<Pattern>(Pattern{std::move(code)}));
  }
  return splitter;
}

absl::Status WordSplitter::Split(absl::string_view text, Visit visit) const {
  Search search(*this, visit);
  while (!text.empty()) {
    if (const int error = search.Split(TakeRun(text, true), 0)) return PatternError(error);
    if (!text.empty()) visit(TakeRun(text, false));
  }
  return absl::OkStatus();
}

}  // namespace assay
