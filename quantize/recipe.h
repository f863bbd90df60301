// A preset, and the user's own rules on top of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/name_pattern.h"
#include "gguf/layer_range.h"
#include "gguf/roles.h"
#include "quantize/presets.h"

namespace assay {

// Gives `type` to the tensors that pass all of its tests.
struct RecipeRule {
  // What it must do to some tensor, or else be an error. Less than winning is only a warning,
  // and for kSilent not even that.
  enum class Duty { kWin, kMatch, kNone, kSilent };

  std::string origin;  // Such as "recipe line 4".
  Duty duty = Duty::kWin;
  std::optional<TensorType> type;  // Without one, they keep theirs.
  Roles roles = role::kAny;
  std::optional<NamePattern> pattern;
  std::vector<LayerRange> layers;  // Empty for no such test.
};

struct Recipe {
  const Preset* preset = nullptr;  // Without one, what no rule matches keeps its type.
  std::vector<RecipeRule> rules;   // The first that matches wins.
};

inline constexpr int64_t kMaxRecipeBytes = 4 << 20;

// A type that we encode, by its name in any letter case or by an id from 100 on, or nothing for
// "COPY".
absl::StatusOr<std::optional<TensorType>> ParseRuleType(absl::string_view name);

// Reads TOML. An error names the line.
absl::StatusOr<Recipe> ParseRecipe(absl::string_view text);

absl::StatusOr<Recipe> ReadRecipe(const std::string& path);

}  // namespace assay
