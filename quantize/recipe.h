// A preset, and the user's own rules on top of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/roles.h"
#include "quantize/name_pattern.h"
#include "quantize/presets.h"

namespace assay {

// Both ends are included. A negative one counts from the end, where -1 is the last layer.
struct LayerRange {
  int64_t first = 0;
  int64_t last = -1;
};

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
