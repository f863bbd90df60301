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
  int line = 0;
  TensorType type = TensorType::kF32;
  Roles roles = role::kAny;
  std::optional<NamePattern> pattern;
  std::vector<LayerRange> layers;  // Empty for no such test.
};

struct Recipe {
  const Preset* preset = nullptr;  // Without one, what no rule matches keeps its type.
  std::vector<RecipeRule> rules;   // The first that matches wins.
};

inline constexpr int64_t kMaxRecipeBytes = 4 << 20;

// Reads TOML. An error names the line.
absl::StatusOr<Recipe> ParseRecipe(absl::string_view text);

absl::StatusOr<Recipe> ReadRecipe(const std::string& path);

}  // namespace assay
