#include "base/json.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {
namespace {

constexpr size_t kLineWidth = 100;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string Format(const Json& json, const std::string& indent) {
  if (json.is_primitive() || json.empty()) return Dump(json);
  const std::string inner = indent + "  ";
  std::vector<std::string> items;
  size_t width = inner.size();
  for (auto item = json.begin(); item != json.end(); ++item) {
    items.push_back((json.is_object() ? Dump(item.key()) + ": " : "") + Format(*item, inner));
    width += items.back().size() + 2;
  }
  const bool flat =
      std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_primitive(); });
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

std::string FormatJson(const Json& json) { return Format(json, "") + "\n"; }

}  // namespace assay
