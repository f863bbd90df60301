#include "verify/suite.h"

#include <set>

#include "base/read_file.h"
#include "base/status.h"
#include "base/toml.h"

namespace assay {
namespace {

absl::StatusOr<int32_t> ReadNumber(const toml::node& node, absl::string_view what, int min) {
  const std::optional<int64_t> number = node.value_exact<int64_t>();
  if (number && *number >= min && *number <= INT32_MAX) return static_cast<int32_t>(*number);
  return FaultAt(node.source(),
                 absl::StrFormat("%s must be a whole number from %d to %d", what, min, INT32_MAX));
}

absl::StatusOr<std::string> ReadText(const toml::node& node, absl::string_view what) {
  if (!node.is_string()) return FaultAt(node.source(), absl::StrCat(what, " must be a string"));
  return node.as_string()->get();
}

absl::Status ReadField(const std::string& key, const toml::node& node, SuiteCase& into) {
  if (key == "name") {
    ASSAY_ASSIGN_OR_RETURN(into.name, ReadText(node, key));
  } else if (key == "prompt") {
    ASSAY_ASSIGN_OR_RETURN(into.prompt_text, ReadText(node, key));
  } else if (key == "reply_length") {
    ASSAY_ASSIGN_OR_RETURN(into.reply_length, ReadNumber(node, key, 1));
  } else if (key == "tokens") {
    if (!node.is_array()) return FaultAt(node.source(), "tokens must be a list of ids");
    for (const toml::node& id : *node.as_array()) {
      ASSAY_ASSIGN_OR_RETURN(into.prompt.emplace_back(), ReadNumber(id, "a token id", 0));
    }
  } else {
    return FaultAt(node.source(),
                   "unknown key \"" + key + "\"; a case has name, prompt, tokens and reply_length");
  }
  return absl::OkStatus();
}

absl::StatusOr<Suite> ParseSuite(absl::string_view text) {
  ASSAY_ASSIGN_OR_RETURN(const toml::table document, ParseToml(text));
  for (const auto& [key, node] : document) {
    if (key.str() != "case" || !node.is_array_of_tables()) {
      return FaultAt(node.source(),
                     absl::StrFormat("\"%s\" is not a [[case]] table, in lower case", key.str()));
    }
  }
  if (document.empty()) return InvalidInput("the suite has no [[case]] table");
  Suite suite;
  std::set<std::string> names;
  for (const toml::node& node : *document["case"].as_array()) {
    SuiteCase read = {.name = absl::StrCat("case-", suite.size() + 1)};
    for (const auto& [key, field] : *node.as_table()) {
      ASSAY_RETURN_IF_ERROR(ReadField(std::string(key.str()), field, read));
    }
    if (read.prompt_text.has_value() == !read.prompt.empty()) {
      return FaultAt(node.source(), "a case needs either a prompt or some tokens");
    }
    if (!names.insert(read.name).second) {
      return FaultAt(node.source(), "two cases are named " + read.name);
    }
    suite.push_back(std::move(read));
  }
  return suite;
}

}  // namespace

absl::StatusOr<Suite> ReadSuite(const std::string& path) {
  constexpr int64_t kMaxBytes = 16 << 20;
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxBytes));
  absl::StatusOr<Suite> suite = ParseSuite(text);
  ASSAY_RETURN_IF_ERROR(WithContext(suite.status(), path));
  return suite;
}

}  // namespace assay
