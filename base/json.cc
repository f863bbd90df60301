#include "base/json.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace assay {
namespace {

constexpr size_t kLineWidth = 100;

std::string Dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string Format(const Json& json, const std::string& indent) {
  if (json.is_primitive() || json.empty()) return Dump(json);
  const std::string inner = indent + "  ";
  const bool flat =
      std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_primitive(); });
  std::vector<std::string> items;
  if (flat) {
    // One call for a whole vocabulary, which puts each item on a line between the brackets.
    const std::string lines = Dump(json, 0);
    items = absl::StrSplit(absl::string_view(lines).substr(2, lines.size() - 4), ",\n");
  } else {
    for (auto item = json.begin(); item != json.end(); ++item) {
      items.push_back((json.is_object() ? Dump(item.key()) + ": " : "") + Format(*item, inner));
    }
  }
  size_t width = inner.size();
  for (const std::string& item : items) width += item.size() + 2;
  const char* open = json.is_object() ? "{" : "[";
  const char* close = json.is_object() ? "}" : "]";
  if (flat && width < kLineWidth) return absl::StrCat(open, absl::StrJoin(items, ", "), close);

  std::string out = open;
  size_t column = kLineWidth;
  for (const std::string& item : items) {
    const bool wrap = !flat || json.is_object() || column + item.size() + 2 > kLineWidth;
    column = (wrap ? inner.size() : column + 1) + item.size() + 1;
    absl::StrAppend(&out, wrap ? "\n" + inner : " ", item, ",");
  }
  out.back() = '\n';
  absl::StrAppend(&out, indent, close);
  return out;
}

}  // namespace

std::string DescribeJsonError(const std::exception& error) {
  const absl::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1, 200));
}

std::string FormatJson(const Json& json) { return Format(json, "") + "\n"; }

}  // namespace assay
