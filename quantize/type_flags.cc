#include "quantize/type_flags.h"

#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/read_file.h"
#include "base/status.h"

namespace assay {
namespace {

using RecipeRules = std::vector<RecipeRule>;

// Scripts pass the same flags for every model, so one flag may hide another.
absl::Status AddRule(const std::string& origin, absl::string_view type, RecipeRules& rules) {
  const auto parsed = ParseRuleType(absl::StripAsciiWhitespace(type));
  ASSAY_RETURN_IF_ERROR(WithContext(parsed.status(), origin));
  rules.push_back({.origin = origin, .duty = RecipeRule::Duty::kMatch, .type = *parsed});
  return absl::OkStatus();
}

// For Gemma's per-layer table alone, or for all else. As in llama-quantize, the table follows these
// flags only if no pattern names it.
absl::Status AddRoleRules(const TypeFlags& flags, bool table, RecipeRules& rules) {
  for (const auto& [flag, type, roles] :
       {std::tuple{"--token-embedding-type", flags.embedding_type, role::kEmbedding},
        {"--output-tensor-type", flags.output_type, role::kOutput}}) {
    if (!type) continue;
    ASSAY_RETURN_IF_ERROR(AddRule(flag, *type, rules));
    RecipeRule& rule = rules.back();
    rule.roles = roles;
    if (table) rule.duty = RecipeRule::Duty::kSilent;
    ASSAY_ASSIGN_OR_RETURN(rule.pattern,
                           NamePattern::Compile(table ? "^per_layer_" : "^(?!per_layer_)"));
  }
  return absl::OkStatus();
}

absl::Status AddPatternRule(const std::string& origin, absl::string_view text, RecipeRules& rules) {
  const size_t equals = text.rfind('=');
  const std::string expression(absl::StripAsciiWhitespace(text.substr(0, equals)));
  if (equals == text.npos || expression.empty()) {
    return InvalidInput("%s: expected PATTERN=TYPE without spaces, such as ffn_down=q6_k", origin);
  }
  ASSAY_RETURN_IF_ERROR(AddRule(origin, text.substr(equals + 1), rules));
  const absl::StatusOr<NamePattern> pattern = NamePattern::Compile(expression);
  if (pattern.ok()) rules.back().pattern = *pattern;
  return WithContext(pattern.status(), origin);
}

absl::Status AddFile(const std::string& path, RecipeRules& rules) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxRecipeBytes));
  const size_t before = rules.size();
  int number = 0;
  const char* line_end = text.find('\n') == text.npos ? "\r" : "\n";
  for (const absl::string_view line : absl::StrSplit(text, line_end)) {
    ++number;
    for (const absl::string_view word :
         absl::StrSplit(line, absl::ByAnyChar(" \t\r\f\v"), absl::SkipEmpty())) {
      if (word.front() == '#') break;
      const std::string origin = absl::StrCat("--tensor-type-file line ", number, " (", word, ")");
      ASSAY_RETURN_IF_ERROR(WithContext(AddPatternRule(origin, word, rules), path));
    }
  }
  return rules.size() > before ? absl::OkStatus() : InvalidInput("%s holds no PATTERN=TYPE", path);
}

}  // namespace

absl::StatusOr<std::vector<RecipeRule>> RulesOf(const TypeFlags& flags) {
  RecipeRules rules;
  if (flags.leave_output) {
    ASSAY_RETURN_IF_ERROR(
        AddPatternRule("--leave-output-tensor", R"(^output\.weight$=COPY)", rules));
    rules.back().duty = RecipeRule::Duty::kNone;  // A tied model has no such tensor.
  }
  ASSAY_RETURN_IF_ERROR(AddRoleRules(flags, /*table=*/false, rules));
  for (const auto& [value, is_file] : flags.tensor_types) {
    ASSAY_RETURN_IF_ERROR(is_file ? AddFile(value, rules)
                                  : AddPatternRule("--tensor-type " + value, value, rules));
  }
  ASSAY_RETURN_IF_ERROR(AddRoleRules(flags, /*table=*/true, rules));
  return rules;
}

}  // namespace assay
