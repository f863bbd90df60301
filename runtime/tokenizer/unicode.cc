#include "runtime/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"

namespace assay {
namespace {

constexpr auto kNfc = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int CombiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

void AppendDecomposed(int32_t code, std::vector<int32_t>& codes) {
  std::array<int32_t, 4> parts{};  // No canonical decomposition is longer.
  const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), kNfc, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

// utf8proc's own NFC orders a run of marks in quadratic time, so this sorts them itself.
void FlushComposed(std::vector<int32_t>& codes, std::string& out) {
  if (codes.empty()) return;
  const auto is_starter = [](int32_t code) { return CombiningClass(code) == 0; };
  for (auto end = codes.begin(); end != codes.end();) {
    const auto marks = std::find_if_not(end, codes.end(), is_starter);
    end = std::find_if(marks, codes.end(), is_starter);
    if (end - marks < 2) continue;
    std::stable_sort(marks, end,
                     [](int32_t a, int32_t b) { return CombiningClass(a) < CombiningClass(b); });
  }
  const auto count = std::ssize(codes);
  codes.push_back(0);  // Room for the terminator, as the bytes replace the codes.
  const auto bytes = utf8proc_reencode(codes.data(), count, kNfc);
  out.append(reinterpret_cast<const char*>(codes.data()), bytes);
  codes.clear();
}

}  // namespace

Character FirstCharacter(absl::string_view text) {
  if (absl::ascii_isascii(text[0])) return {text[0], 1};
  int32_t code = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<size_t>(bytes)} : Character{};
}

std::string ComposeCharacters(absl::string_view text) {
  std::string out;
  out.reserve(text.size());
  std::vector<int32_t> pending;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    // An ASCII character combines only with marks that follow it.
    const bool inert = character.bytes == 1 && (character.code == Character::kInvalid ||
                                                text.size() == 1 || absl::ascii_isascii(text[1]));
    if (inert) {
      FlushComposed(pending, out);
      out.push_back(text[0]);
    } else {
      AppendDecomposed(character.code, pending);
    }
    text.remove_prefix(character.bytes);
  }
  FlushComposed(pending, out);
  return out;
}

}  // namespace assay
