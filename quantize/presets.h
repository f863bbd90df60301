// Named mixes of types: llama-quantize's, and our own.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/tensor_type.h"
#include "quantize/survey.h"

namespace assay {

struct Condition {
  const char* text;  // Such as "first eighth of layers".
  bool (*holds)(const ModelTraits& model, const SurveyedTensor& tensor);
};

struct PresetRule {
  Roles roles;
  TensorType type;
  std::vector<Condition> conditions;  // All must hold.
};

struct Preset {
  // The last two give a deepseek4 model the keys and the float types that every engine accepts.
  enum class Scope { kAnyModel, kExperts, kDs4 };

  const char* name;
  uint32_t file_type;              // The value of general.file_type.
  std::optional<TensorType> base;  // COPY has none.
  std::vector<PresetRule> rules;   // The first that applies wins, and `base` is for the rest.
  const char* alias = nullptr;
  Scope scope = Scope::kAnyModel;
};

struct TypeChoice {
  TensorType type;
  std::string rule;  // For people.
};

// Those whose types we encode.
std::span<const Preset> Presets();

// Takes a name in any letter case, or a file type's number.
absl::StatusOr<const Preset*> FindPreset(absl::string_view name);

// Their names, with commas between.
std::string PresetNames();

// Fails for a model that the preset is not meant for.
absl::Status CheckScope(const Preset& preset, const Survey& survey);

// `pure` gives the base type to every tensor or, in a preset for experts, to every expert. The
// preset must have one.
TypeChoice ApplyPreset(const Preset& preset, bool pure, const ModelTraits& model,
                       const SurveyedTensor& tensor);

}  // namespace assay
