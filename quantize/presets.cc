#include "quantize/presets.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "kernels/encode/encoder.h"
#include "quantize/deepseek4.h"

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
constexpr Condition kMiddle = {"middle layers", [](Model, Tensor t) {
                                 return t.depth >= t.depths / 8 && t.depth < 7 * t.depths / 8;
                               }};
constexpr Condition kFirstTensors = {"among the first, one for every 8 layers",
                                     [](Model, Tensor t) { return t.ordinal < t.depths / 8; }};
constexpr Condition kRaggedRows = {"rows that 256 does not divide",
                                   [](Model, Tensor t) { return t.columns % 256 != 0; }};
constexpr Condition kNotRouted = {"not a routed expert", [](Model, Tensor t) {
                                    return !absl::StrContains(t.name, "_exps.") &&
                                           !absl::StrContains(t.name, "_chexps.");
                                  }};
constexpr Condition kImatrix = {"imatrix", [](Model m, Tensor) { return m.has_imatrix; }};
constexpr Condition kNoImatrix = {"no imatrix", [](Model m, Tensor) { return !m.has_imatrix; }};
constexpr Condition kSharedKeys = {"4 or more heads per key",
                                   [](Model m, Tensor) { return m.heads_per_key >= 4; }};
constexpr Condition kMixture = {"mixture of experts",
                                [](Model m, Tensor) { return m.experts > 1; }};
constexpr Condition kFourExperts = {"4 or more experts",
                                    [](Model m, Tensor) { return m.experts >= 4; }};
constexpr Condition kEightExperts = {"8 experts", [](Model m, Tensor) { return m.experts == 8; }};
constexpr Condition kFalcon = {"Falcon",
                               [](Model m, Tensor) { return m.architecture == "falcon"; }};

constexpr Condition kLastSix = {"last 6 layers",
                                [](Model m, Tensor t) { return t.layer >= m.layers_left - 6; }};
constexpr Condition kDeepSeek4 = {
    "deepseek4", [](Model m, Tensor) { return m.architecture == deepseek4::kArchitecture; }};
// The embedding, and the small matrices of the compressors and the indexer.
constexpr Condition kHalfInDs4 = {
    "F16 in ds4", [](Model, Tensor t) { return deepseek4::Ds4Type(t.name) == TensorType::kF16; }};
constexpr Condition kPerLayerInput = {
    "per-layer projection", [](Model m, Tensor t) {
      return m.architecture == "gemma4" &&
             (t.name.ends_with(".inp_gate.weight") || t.name.ends_with(".proj.weight"));
    }};

// llama.cpp tells a model's size from its architecture and depth.
bool Is70B(Model model, Tensor /*tensor*/) {
  const std::string& name = model.architecture;
  if (name == "jais2") return model.layers == 68;
  return model.layers == 80 && (name == "qwen2" || name == "deci" || name == "olmo" ||
                                (name == "llama" && model.heads_per_key > 1));
}
constexpr Condition k70B = {"70B", Is70B};

using enum TensorType;
using enum Preset::Scope;
using Rules = std::vector<PresetRule>;

constexpr Roles kV = role::kAnyValue;
constexpr Roles kDown = role::kAnyDown;
constexpr Roles kO = role::kAttentionOutput;
constexpr Roles kUnrouted = role::kAny & ~role::kExperts;

// Puts the rules that llama-quantize's quantized presets share before a preset's own.
Rules Stock(const Rules& own, TensorType output = kQ6_K, TensorType among_eight = kQ8_0) {
  Rules rules = {{role::kOutput, kQ8_0, {kFalcon}},
                 {role::kOutput, kQ8_0, {kRaggedRows}},
                 {role::kOutput, output},
                 {kV | role::kKey, among_eight, {kEightExperts}}};
  // Q6_K gets to Q8_0 as its fallback, which the plan then reports.
  if (output == kQ6_K) rules.erase(rules.begin() + 1);
  rules.insert(rules.end(), own.begin(), own.end());
  return rules;
}

// clang-format off
Rules TwoBitRules(TensorType raised) {
  Rules rules = {
      {kV, kQ4_K, {kSharedKeys}}, {kV, kQ4_K, {kFourExperts}}, {kV | role::kEmbedding, raised},
      {kDown, raised, {kFirstTensors}},
      {kO, kQ5_K, {kEightExperts}}};
  if (raised == kIQ3_S) rules.push_back({kO, kIQ3_S});
  return Stock(rules, kQ5_K, kQ4_K);
}

Rules FourBitRules() {
  return Stock({
      {kV, kQ5_K, {kSharedKeys}},
      {kDown, kQ5_K, {kFirstEighth, kNoImatrix}},
      {kO, kQ5_K, {kEightExperts}}});
}

// Outside its routed experts, a deepseek4 model gets the only types that ds4 loads.
Rules BesideDs4Types(const Rules& own) {
  Rules rules = {{kUnrouted, kF16, {kDeepSeek4, kHalfInDs4}}, {kUnrouted, kQ8_0, {kDeepSeek4}}};
  rules.insert(rules.end(), own.begin(), own.end());
  return rules;
}

// Of those with one base type, the first gives its file type to a recipe without a preset.
std::vector<Preset> MakePresets() {
  return {
      {"Q2_K", 10, kQ2_K, Stock({
          {kV, kQ5_K, {k70B}}, {kV, kQ4_K, {kSharedKeys}}, {kV, kQ3_K},
          {kDown, kQ3_K},
          {kO, kQ2_K, {kFalcon}}, {kO, kQ5_K, {kEightExperts}}, {kO, kQ3_K}})},
      {"Q2_K_S", 21, kQ2_K, Stock({
          {kV, kQ5_K, {kSharedKeys, k70B}}, {kV, kQ4_K, {kSharedKeys}},
          {kDown, kQ4_K, {kFirstEighth}}})},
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
      {"Q4_0", 2, kQ4_0, Stock({{kDown, kQ4_1, {kFirstEighth, kImatrix}}})},
      {"Q4_1", 3, kQ4_1, Stock({})},
      {"Q5_0", 8, kQ5_0, Stock({{kDown, kQ5_1, {kFirstEighth, kImatrix}}})},
      {"Q5_1", 9, kQ5_1, Stock({})},
      {"Q8_0", 7, kQ8_0},
      {"IQ2_XXS", 19, kIQ2_XXS, TwoBitRules(kQ2_K)},
      {"IQ2_XS", 20, kIQ2_XS, TwoBitRules(kQ2_K)},
      {"IQ2_S", 28, kIQ2_XS, TwoBitRules(kIQ3_S)},
      {"IQ2_M", 29, kIQ2_S, TwoBitRules(kIQ3_S)},
      {"IQ3_XXS", 23, kIQ3_XXS, Stock({
          {role::kEmbedding, kIQ3_S}, {role::kQuery | role::kKey, kIQ2_S},
          {kV, kQ5_K, {kSharedKeys, k70B}}, {kV, kQ4_K, {kSharedKeys}}, {kV, kIQ3_S, {kNoImatrix}},
          {kDown, kQ4_K, {kFirstEighth, kNoImatrix}}, {kDown, kQ3_K, {kNoImatrix}},
          {kO, kIQ3_XXS, {kFalcon}}, {kO, kQ5_K, {kEightExperts}}, {kO, kIQ3_S}}, kQ5_K)},
      {"IQ3_S", 26, kIQ3_S, Stock({
          {kV, kQ5_K, {kSharedKeys, k70B}}, {kV, kQ4_K, {kSharedKeys}},
          {kO, kQ5_K, {kEightExperts}}})},
      {"IQ3_XS", 22, kIQ3_S, Stock({
          {role::kQuery | role::kKey, kIQ3_XXS}, {kAnyGate | kAnyUp, kIQ3_XXS, {kMiddle}},
          {kV, kQ5_K, {kSharedKeys, k70B}}, {kV, kQ4_K, {kSharedKeys}},
          {kO, kQ5_K, {kEightExperts}}})},
      {"IQ3_M", 27, kIQ3_S, Stock({
          {kV, kQ5_K, {k70B}}, {kV, kQ4_K},
          {kDown, kQ4_K, {kFirstEighth}}, {kDown, kQ4_K, {kEightExperts, kEndsAndThirds}},
          {kO, kIQ3_S, {kFalcon}}, {kO, kQ5_K, {kEightExperts}}, {kO, kQ4_K}})},
      {"IQ4_XS", 30, kIQ4_XS, FourBitRules()},
      {"IQ4_NL", 25, kIQ4_NL, FourBitRules()},
      {"MXFP4_MOE", 38, kMXFP4, {{role::kAny, kQ8_0, {kNotRouted}}}},
      {"F16", 1, kF16},
      {"BF16", 32, kBF16},
      {"F32", 0, kF32},
      {"COPY", 0, std::nullopt},
      // In order of KL divergence saved per byte. Beside experts, the rest is small and always read.
      {"hybrid", 10, kQ2_K, {
          {role::kOther, kQ8_0, {kPerLayerInput}},
          {role::kOther | role::kAttention, kF16, {kDeepSeek4, kHalfInDs4}},
          {role::kOutput | role::kKey | kV, kQ4_K},
          {kDown, kQ4_K, {kEndsAndThirds}},
          {kUnrouted, kQ4_K, {kMixture}}}},
      {"mix", 119, kQ2_1_MIX, BesideDs4Types({
          {role::kOther, kQ8_0, {kPerLayerInput}}, {kUnrouted, kQ6_K},
          {role::kExpertDown, kQ3_1_MIX}}), nullptr, kExperts},
      {"ds4-q2", 19, kIQ2_XXS, BesideDs4Types({{role::kExpertDown, kQ2_K}}), nullptr, kDs4},
      {"ds4-hybrid", 19, kIQ2_XXS, BesideDs4Types({
          {role::kExperts, kQ4_K, {kLastSix}}, {role::kExpertDown, kQ2_K}}), nullptr, kDs4},
      // These are known only so as to be refused by name, and lack their rules.
      {"IQ1_S", 24, kIQ1_S}, {"IQ1_M", 31, kIQ1_M}, {"TQ1_0", 36, kTQ1_0}, {"TQ2_0", 37, kTQ2_0},
      {"Q1_0", 40, kQ1_0}, {"Q2_0", 41, kQ2_0},
  };
}
// clang-format on

std::optional<TensorType> MissingEncoder(const Preset& preset) {
  if (preset.base && !CanEncode(*preset.base)) return preset.base;
  for (const PresetRule& rule : preset.rules) {
    if (!CanEncode(rule.type)) return rule.type;
  }
  return std::nullopt;
}

bool IsUsable(const Preset& preset) { return !MissingEncoder(preset); }

// The usable ones come first.
const std::vector<Preset>& KnownPresets() {
  static const std::vector<Preset> kPresets = [] {
    std::vector<Preset> presets = MakePresets();
    std::stable_partition(presets.begin(), presets.end(), IsUsable);
    return presets;
  }();
  return kPresets;
}

}  // namespace

std::span<const Preset> Presets() {
  const std::vector<Preset>& known = KnownPresets();
  return {known.begin(), std::partition_point(known.begin(), known.end(), IsUsable)};
}

absl::StatusOr<const Preset*> FindPreset(absl::string_view name) {
  for (const Preset& preset : KnownPresets()) {
    if (!absl::EqualsIgnoreCase(name, preset.name) && name != absl::StrCat(preset.file_type) &&
        (preset.alias == nullptr || !absl::EqualsIgnoreCase(name, preset.alias))) {
      continue;
    }
    if (IsUsable(preset)) return &preset;
    return InvalidInput("the preset %s needs the type %s, which Assay does not encode: use %s",
                        preset.name, TypeName(*MissingEncoder(preset)), PresetNames());
  }
  return InvalidInput("unknown preset '%s': use %s", name, PresetNames());
}

std::string PresetNames() {
  return absl::StrJoin(Presets(), ", ",
                       [](std::string* out, const Preset& preset) { out->append(preset.name); });
}

absl::Status CheckScope(const Preset& preset, const Survey& survey) {
  if (preset.scope == kDs4 && survey.model.architecture != deepseek4::kArchitecture) {
    return InvalidInput("the preset %s is for deepseek4 models, and this one is '%s': try hybrid",
                        preset.name, survey.model.architecture);
  }
  const auto routed = [](Tensor tensor) { return (tensor.roles & role::kExperts) != 0; };
  if (preset.scope != kAnyModel && std::ranges::none_of(survey.tensors, routed)) {
    return InvalidInput("the preset %s is for routed experts, and this model has none: try hybrid",
                        preset.name);
  }
  return absl::OkStatus();
}

TypeChoice ApplyPreset(const Preset& preset, bool pure, const ModelTraits& model,
                       const SurveyedTensor& tensor) {
  if (pure && (preset.scope == kAnyModel || (tensor.roles & role::kExperts) != 0)) {
    return {*preset.base, absl::StrCat(preset.name, ": pure")};
  }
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
  return {*preset.base, absl::StrCat(preset.name, ": base type")};
}

}  // namespace assay
