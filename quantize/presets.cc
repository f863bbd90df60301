#include "quantize/presets.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace assay {
namespace {

using Model = const ModelTraits&;
using Tensor = const SurveyedTensor&;

constexpr Condition kFirstTwo = {"first 2 layers", [](Model, Tensor t) { return t.depth < 2; }};
constexpr Condition kFirstFour = {"first 4 layers", [](Model, Tensor t) { return t.depth < 4; }};
constexpr Condition kFirstEighth = {"first eighth of layers",
                                    [](Model, Tensor t) { return t.depth < t.depths / 8; }};
constexpr Condition kFirstSixteenth = {"first sixteenth of layers",
                                       [](Model, Tensor t) { return t.depth < t.depths / 16; }};
constexpr Condition kEndsAndThirds = {"outer or every third layer", [](Model, Tensor t) {
                                        const int64_t eighth = t.depths / 8;
                                        return t.depth < eighth || t.depth >= 7 * t.depths / 8 ||
                                               (t.depth - eighth) % 3 == 2;
                                      }};
constexpr Condition kSharedKeys = {"4 or more heads per key",
                                   [](Model m, Tensor) { return m.heads_per_key >= 4; }};
constexpr Condition kMixture = {"mixture of experts",
                                [](Model m, Tensor) { return m.experts > 1; }};
constexpr Condition kEightExperts = {"8 experts", [](Model m, Tensor) { return m.experts == 8; }};
constexpr Condition kFalcon = {"Falcon",
                               [](Model m, Tensor) { return m.architecture == "falcon"; }};

// llama.cpp tells a model's size from its architecture and depth.
bool Is70B(Model model, Tensor /*tensor*/) {
  const std::string& name = model.architecture;
  if (name == "jais2") return model.layers == 68;
  return model.layers == 80 && (name == "qwen2" || name == "deci" || name == "olmo" ||
                                (name == "llama" && model.heads_per_key > 1));
}
constexpr Condition k70B = {"70B", Is70B};

// Puts the rules that llama-quantize's quantized presets share before a preset's own.
std::vector<PresetRule> Stock(const std::vector<PresetRule>& own) {
  std::vector<PresetRule> rules = {
      {role::kOutput, TensorType::kQ8_0, {kFalcon}},
      {role::kOutput, TensorType::kQ6_K},
      {role::kAnyValue | role::kKey, TensorType::kQ8_0, {kEightExperts}}};
  rules.insert(rules.end(), own.begin(), own.end());
  return rules;
}

std::vector<Preset> MakePresets() {
  using enum TensorType;
  constexpr Roles kV = role::kAnyValue;
  constexpr Roles kDown = role::kAnyDown;
  constexpr Roles kO = role::kAttentionOutput;
  // clang-format off
  return {
      {"Q2_K", 10, kQ2_K, Stock({
          {kV, kQ5_K, {k70B}}, {kV, kQ4_K, {kSharedKeys}}, {kV, kQ3_K},
          {kDown, kQ3_K},
          {kO, kQ2_K, {kFalcon}}, {kO, kQ5_K, {kEightExperts}}, {kO, kQ3_K}})},
      {"Q3_K_S", 11, kQ3_K, Stock({
          {kV, kQ5_K, {k70B}},
          {kO, kQ5_K, {kEightExperts}}})},
      {"Q3_K_M", 12, kQ3_K, Stock({
          {kV, kQ5_K, {k70B}}, {kV, kQ5_K, {kFirstTwo}}, {kV, kQ4_K},
          {kDown, kQ5_K, {kFirstSixteenth}}, {kDown, kQ4_K, {kFalcon, kEndsAndThirds}},
          {kDown, kQ3_K, {kFalcon}}, {kDown, kQ4_K},
          {kO, kQ3_K, {kFalcon}}, {kO, kQ5_K, {kEightExperts}}, {kO, kQ4_K}}), "Q3_K"},
      {"Q3_K_L", 13, kQ3_K, Stock({
          {kV, kQ5_K},
          {kDown | kO, kQ4_K, {kFalcon}}, {kO, kQ3_K, {kEightExperts}}, {kDown | kO, kQ5_K}})},
      {"Q4_K_M", 15, kQ4_K, Stock({
          {kDown, kQ6_K, {kFalcon, kFirstSixteenth}}, {kDown, kQ5_K, {kFalcon, kEndsAndThirds}},
          {kV | kDown, kQ6_K, {kEndsAndThirds}}, {kV, kQ5_K, {k70B}},
          {kO, kQ5_K, {kEightExperts}}}), "Q4_K"},
      {"Q4_K_S", 14, kQ4_K, Stock({
          {kV, kQ5_K, {k70B}}, {kV, kQ5_K, {kFirstFour}},
          {kDown, kQ4_K, {kFalcon}}, {kDown, kQ5_K, {kFirstEighth}},
          {kO, kQ5_K, {kEightExperts}}})},
      {"Q5_K_M", 17, kQ5_K, Stock({{kV | kDown, kQ6_K, {kEndsAndThirds}}}), "Q5_K"},
      {"Q5_K_S", 16, kQ5_K, Stock({})},
      {"Q6_K", 18, kQ6_K, Stock({})},
      {"Q4_0", 2, kQ4_0, Stock({})},
      {"Q4_1", 3, kQ4_1, Stock({})},
      {"Q5_0", 8, kQ5_0, Stock({})},
      {"Q5_1", 9, kQ5_1, Stock({})},
      {"Q8_0", 7, kQ8_0},
      {"F16", 1, kF16},
      {"BF16", 32, kBF16},
      {"F32", 0, kF32},
      // In order of KL divergence saved per byte. Beside experts, the rest is small and always read.
      {"hybrid", 10, kQ2_K, {
          {role::kOutput | role::kKey | kV, kQ4_K},
          {kDown, kQ4_K, {kEndsAndThirds}},
          {role::kAny & ~role::kExperts, kQ4_K, {kMixture}}}},
  };
  // clang-format on
}

}  // namespace

std::span<const Preset> Presets() {
  static const std::vector<Preset> kPresets = MakePresets();
  return kPresets;
}

absl::StatusOr<const Preset*> FindPreset(absl::string_view name) {
  for (const Preset& preset : Presets()) {
    if (absl::EqualsIgnoreCase(name, preset.name) || name == absl::StrCat(preset.file_type) ||
        (preset.alias != nullptr && absl::EqualsIgnoreCase(name, preset.alias))) {
      return &preset;
    }
  }
  return InvalidInput("unknown preset '%s': use %s", name, PresetNames());
}

std::string PresetNames() {
  return absl::StrJoin(Presets(), ", ",
                       [](std::string* out, const Preset& preset) { out->append(preset.name); });
}

TypeChoice ApplyPreset(const Preset& preset, const ModelTraits& model,
                       const SurveyedTensor& tensor) {
  const auto holds = [&](const Condition& condition) { return condition.holds(model, tensor); };
  for (const PresetRule& rule : preset.rules) {
    const Roles matched = rule.roles & tensor.roles;
    if (matched == 0 || !std::all_of(rule.conditions.begin(), rule.conditions.end(), holds)) {
      continue;
    }
    std::string text = absl::StrCat(preset.name, ": ", RoleNames(matched));
    for (const Condition& condition : rule.conditions) absl::StrAppend(&text, ", ", condition.text);
    return {rule.type, text};
  }
  return {preset.base, absl::StrCat(preset.name, ": base type")};
}

}  // namespace assay
