#include "quantize/recipe.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/read_file.h"
#include "base/status.h"
#include "base/toml.h"
#include "kernels/encode/encoder.h"

namespace assay {
namespace {

absl::Status AtLine(const toml::source_region& place, const absl::Status& status) {
  return status.ok() ? status : FaultAt(place, status.message());
}

absl::StatusOr<std::string> Text(const toml::node& node, const std::string& key) {
  if (const auto* text = node.as_string()) return std::string(absl::StripAsciiWhitespace(**text));
  return InvalidInput("%s must be a string", key);
}

// A key that takes a list takes a single value too.
absl::StatusOr<std::vector<const toml::node*>> Items(const toml::node& node,
                                                     const std::string& key) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return std::vector{&node};
  if (list->empty()) return InvalidInput("%s is an empty list", key);
  std::vector<const toml::node*> items;
  for (const toml::node& item : *list) items.push_back(&item);
  return items;
}

absl::Status AddLayers(const toml::node& node, RecipeRule& rule) {
  if (const auto* layer = node.as_integer()) {
    rule.layers.push_back({**layer, **layer});
    return absl::OkStatus();
  }
  ASSAY_ASSIGN_OR_RETURN(const std::string text, Text(node, "a layer that is not an integer"));
  ASSAY_ASSIGN_OR_RETURN(const std::vector<LayerRange> ranges, ParseLayerRanges(text));
  rule.layers.insert(rule.layers.end(), ranges.begin(), ranges.end());
  return absl::OkStatus();
}

absl::Status SetRuleKey(const std::string& key, const toml::node& value, RecipeRule& rule) {
  if (key == "type") {
    ASSAY_ASSIGN_OR_RETURN(const std::string name, Text(value, key));
    ASSAY_ASSIGN_OR_RETURN(rule.type, ParseRuleType(name));
  } else if (key == "pattern") {
    ASSAY_ASSIGN_OR_RETURN(const std::string expression, Text(value, key));
    ASSAY_ASSIGN_OR_RETURN(rule.pattern, NamePattern::Compile(expression));
  } else if (key == "role") {
    ASSAY_ASSIGN_OR_RETURN(const auto items, Items(value, key));
    rule.roles = 0;
    for (const toml::node* item : items) {
      ASSAY_ASSIGN_OR_RETURN(const std::string name, Text(*item, key));
      ASSAY_ASSIGN_OR_RETURN(const Roles roles, ParseRoles(name));
      rule.roles |= roles;
    }
  } else if (key == "layers") {
    ASSAY_ASSIGN_OR_RETURN(const auto items, Items(value, key));
    for (const toml::node* item : items) ASSAY_RETURN_IF_ERROR(AddLayers(*item, rule));
  } else {
    return InvalidInput("unknown key '%s' in a rule: use type, role, pattern or layers", key);
  }
  return absl::OkStatus();
}

absl::StatusOr<RecipeRule> ParseRule(const toml::table& table) {
  RecipeRule rule = {.origin = absl::StrCat("recipe line ", table.source().begin.line)};
  for (const auto& [key, value] : table) {
    ASSAY_RETURN_IF_ERROR(AtLine(key.source(), SetRuleKey(std::string(key.str()), value, rule)));
  }
  if (!table.contains("type")) return AtLine(table.source(), InvalidInput("the rule has no type"));
  return rule;
}

absl::Status SetPreset(const toml::node& value, Recipe& recipe) {
  ASSAY_ASSIGN_OR_RETURN(const std::string name, Text(value, "preset"));
  ASSAY_ASSIGN_OR_RETURN(recipe.preset, FindPreset(name));
  return absl::OkStatus();
}

absl::StatusOr<Recipe> ParseDocument(const toml::table& document) {
  Recipe recipe;
  for (const auto& [key, value] : document) {
    if (key == "preset") {
      ASSAY_RETURN_IF_ERROR(AtLine(key.source(), SetPreset(value, recipe)));
    } else if (key != "rule") {
      return AtLine(key.source(),
                    InvalidInput("unknown key '%s': use preset or [[rule]]", key.data()));
    } else if (!value.is_array_of_tables()) {
      return AtLine(key.source(), InvalidInput("each rule starts with [[rule]]"));
    } else {
      for (const toml::node& table : *value.as_array()) {
        ASSAY_ASSIGN_OR_RETURN(recipe.rules.emplace_back(), ParseRule(*table.as_table()));
      }
    }
  }
  if (document.empty()) return InvalidInput("the recipe has no preset and no rule");
  return recipe;
}

}  // namespace

absl::StatusOr<std::optional<TensorType>> ParseRuleType(absl::string_view name) {
  std::optional<TensorType> type = ParseType({name.data(), name.size()});
  // lucebox's types are known by their ids. A small number would more likely mean a file type.
  if (uint32_t id = 0; absl::SimpleAtoi(name, &id) && id >= 100) type = static_cast<TensorType>(id);
  if (type ? CanEncode(*type) : absl::EqualsIgnoreCase(name, "COPY")) return type;
  std::vector<std::string> names;
  for (const TypeInfo& known : KnownTypes()) {
    if (CanEncode(known.type)) names.emplace_back(known.name);
  }
  return InvalidInput("cannot write type '%s': use %s or COPY", name, absl::StrJoin(names, ", "));
}

absl::StatusOr<Recipe> ParseRecipe(absl::string_view text) {
  ASSAY_ASSIGN_OR_RETURN(const toml::table document, ParseToml(text));
  return ParseDocument(document);
}

absl::StatusOr<Recipe> ReadRecipe(const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxRecipeBytes));
  absl::StatusOr<Recipe> recipe = ParseRecipe(text);
  if (!recipe.ok()) return WithContext(recipe.status(), path);
  return recipe;
}

}  // namespace assay
