#include "quantize/key_override.h"

#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "gguf/split.h"
#include "pipeline/receipts.h"

namespace assay {
namespace {

absl::StatusOr<Value> ParseValue(const std::string& type, absl::string_view text) {
  if (type == "str") return Value(std::string(text));
  if (type == "int") {
    if (uint32_t value = 0; absl::SimpleAtoi(text, &value)) return Value(value);
    if (int32_t value = 0; absl::SimpleAtoi(text, &value)) return Value(value);
    if (int64_t value = 0; absl::SimpleAtoi(text, &value)) return Value(value);
  } else if (type == "float") {
    if (float value = 0; absl::SimpleAtof(text, &value) && std::isfinite(value))
      return Value(value);
  } else if (type == "bool") {
    if (bool value = false; absl::SimpleAtob(text, &value)) return Value(value);
  } else {
    return InvalidInput("expected KEY=TYPE:VALUE, where TYPE is int, float, bool or str");
  }
  return InvalidInput("'%s' is not a valid %s", text, type);
}

}  // namespace

absl::StatusOr<Metadata::Entry> ParseKeyOverride(absl::string_view text) {
  using Halves = std::pair<std::string, absl::string_view>;
  const Halves sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
  const Halves typed = absl::StrSplit(sides.second, absl::MaxSplits(':', 1));
  const std::string key(absl::StripAsciiWhitespace(sides.first));
  const bool whole = !key.empty() && typed.first.size() < sides.second.size();
  absl::StatusOr<Value> value =
      ParseValue(whole ? absl::AsciiStrToLower(typed.first) : "", typed.second);
  if (IsSplitKey(key) || key == kReceiptsKey) value = InvalidInput("the writer sets that key");
  if (!value.ok()) return WithContext(value.status(), absl::StrCat("--override-kv ", text));
  return Metadata::Entry{key, *std::move(value)};
}

}  // namespace assay
