// Named mixes of types: llama-quantize's, and `hybrid`.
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
  const char* name;
  uint32_t file_type;              // The value of general.file_type.
  std::optional<TensorType> base;  // COPY has none.
  std::vector<PresetRule> rules;   // The first that applies wins, and `base` is for the rest.
  const char* alias = nullptr;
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

// `pure` gives every tensor the base type. The preset must have one.
TypeChoice ApplyPreset(const Preset& preset, bool pure, const ModelTraits& model,
                       const SurveyedTensor& tensor);

}  // namespace assay
