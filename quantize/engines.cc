#include "quantize/engines.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_format.h"
#include "kernels/blocks/block_types.h"
#include "quantize/deepseek4.h"

namespace assay {
namespace {

using deepseek4::Key;
using deepseek4::Setting;
using enum TensorType;
using Objection = std::optional<std::string>;

// Assay runs these, and each was checked against llama.cpp.
constexpr absl::string_view kArchitectures[] = {"deepseek4", "gemma4", "gpt2",    "llama",
                                                "qwen2",     "qwen3",  "qwen3moe"};

std::string ArchitectureOf(const ModelOutline& model) {
  return model.metadata.GetString("general.architecture").value_or("");
}

bool IsListed(const ModelOutline& model) {
  return std::ranges::count(kArchitectures, ArchitectureOf(model)) > 0;
}

bool IsDeepSeek4(const ModelOutline& model) {
  return ArchitectureOf(model) == deepseek4::kArchitecture;
}

bool Holds(const ModelOutline& model, bool (*test)(TensorType)) {
  return std::ranges::any_of(model.tensors, test, &TensorInfo::type);
}

// The first objection decides.
Verdict Judge(std::initializer_list<Objection> objections, std::string condition = "") {
  for (const Objection& objection : objections) {
    if (objection) return {false, *objection};
  }
  return {true, std::move(condition)};
}

Objection Unless(bool fine, std::string reason) {
  return fine ? std::nullopt : Objection(std::move(reason));
}

Objection CheckTypes(const ModelOutline& model, bool (*known)(TensorType)) {
  const auto tensor = std::ranges::find_if_not(model.tensors, known, &TensorInfo::type);
  if (tensor == model.tensors.end()) return std::nullopt;
  return absl::StrFormat("it lacks the type %s, of %s", TypeName(tensor->type), tensor->name);
}

Objection CheckSettings(const ModelOutline& model, Setting::Reader reader) {
  for (const Setting& setting : deepseek4::Settings()) {
    if ((setting.required_by & reader) == 0) continue;
    const std::string key = Key(setting.name);
    const Value* stored = model.metadata.Find(key);
    if (stored == nullptr) return "it needs the key " + key;
    if (reader == Setting::kLucebox && !std::holds_alternative<uint32_t>(*stored)) {
      return absl::StrFormat("it needs %s as u32", key);
    }
    const std::optional<double> value = ValueOf(setting, model.metadata);
    if (reader == Setting::kDs4 && value != setting.flash) {
      return absl::StrFormat("it is fixed to V4 Flash, whose %s is %g", key, setting.flash);
    }
  }
  return std::nullopt;
}

int64_t CountOf(const ModelOutline& model, const char* name) {
  return model.metadata.GetInt(Key(name)).value_or(0);
}

// Those of the layers, if it has so many.
std::optional<std::vector<int64_t>> RatiosOf(const ModelOutline& model) {
  absl::StatusOr<std::vector<int64_t>> ratios = model.metadata.GetInts(Key(deepseek4::kRatios));
  const int64_t layers = CountOf(model, "block_count");
  if (!ratios.ok() || layers < 0 || std::ssize(*ratios) < layers) return std::nullopt;
  ratios->resize(layers);
  return *std::move(ratios);
}

Objection CheckLlamaCppLayers(const ModelOutline& model) {
  const std::optional<std::vector<int64_t>> ratios = RatiosOf(model);
  const auto known = [](int64_t ratio) { return ratio == 0 || ratio == 4 || ratio == 128; };
  if (!ratios || !std::ranges::all_of(*ratios, known)) {
    return absl::StrFormat("it needs 0, 4 or 128 for each layer in %s", Key(deepseek4::kRatios));
  }
  for (const char* name : {deepseek4::kRoutedClamps, deepseek4::kSharedClamps}) {
    const Value* clamps = model.metadata.Find(Key(name));
    const auto* array = std::get_if<Array>(clamps);
    if (array != nullptr ? array->size() != ratios->size()
                         : clamps == nullptr && name == deepseek4::kRoutedClamps) {
      return absl::StrFormat("it needs one item for each layer in %s", Key(name));
    }
  }
  const int64_t biases = std::ranges::count_if(model.tensors, [](const TensorInfo& tensor) {
    return tensor.name.ends_with(".exp_probs_b.bias");
  });
  return Unless(std::ssize(*ratios) - biases <= CountOf(model, "hash_layer_count"),
                "it needs exp_probs_b.bias in each layer that is not routed by hash");
}

Objection CheckDs4Layers(const ModelOutline& model) {
  const std::optional<std::vector<int64_t>> ratios = RatiosOf(model);
  const std::vector<float> clamps =
      model.metadata.GetFloats(Key(deepseek4::kRoutedClamps)).value_or(std::vector<float>());
  const auto differs = [](const char* name) {
    return absl::StrFormat("it is fixed to V4 Flash, and needs its array %s", Key(name));
  };
  if (!ratios) return differs(deepseek4::kRatios);
  for (int64_t layer = 0; layer < std::ssize(*ratios); ++layer) {
    if ((*ratios)[layer] != deepseek4::FlashRatio(layer)) return differs(deepseek4::kRatios);
    if (layer >= std::ssize(clamps) || clamps[layer] != deepseek4::kFlashClamp) {
      return differs(deepseek4::kRoutedClamps);
    }
  }
  return Unless(CountOf(model, "expert_group_count") == 0, "it has no groups of experts");
}

Objection CheckDs4Types(const ModelOutline& model) {
  for (const TensorInfo& tensor : model.tensors) {
    const std::optional<TensorType> needed = deepseek4::Ds4Type(tensor.name);
    if (!needed || needed == tensor.type) continue;
    return absl::StrFormat("it needs %s as %s, not %s", tensor.name, TypeName(*needed),
                           TypeName(tensor.type));
  }
  return std::nullopt;
}

Objection CheckDs4Experts(const ModelOutline& model, Engine ds4) {
  std::map<int, ExpertTypes> by_layer;
  for (const TensorInfo& tensor : model.tensors) {
    const auto* found = std::ranges::find(kExpertRoles, RolesOf(tensor, false));
    if (found == std::end(kExpertRoles)) continue;
    by_layer[LayerOf(tensor.name).value_or(0)][found - kExpertRoles] = tensor.type;
  }
  for (const auto& [layer, types] : by_layer) {
    if (std::ranges::count(Ds4ExpertTypes(ds4), types) > 0) continue;
    return absl::StrFormat(
        "its experts are IQ2_XXS with Q2_K down%s, and layer %d has %s, %s and %s",
        ds4 == Engine::kDs4Cuda ? ", all Q4_K or all MXFP4" : "", layer, TypeName(types[0]),
        TypeName(types[1]), TypeName(types[2]));
  }
  return std::nullopt;
}

bool IsGgmlType(TensorType type) { return FindType(type) != nullptr && type < kQ4_0_ROCM; }

Verdict JudgeAssay(const ModelOutline& model) {
  const auto runs = [](TensorType type) { return ProductBlocks::Has(type) || type == kI32; };
  const bool gemma_experts = model.metadata.GetInt("gemma4.expert_count").value_or(0) != 0;
  return Judge(
      {Unless(IsListed(model),
              absl::StrFormat("it does not run the architecture '%s'", ArchitectureOf(model))),
       Unless(!gemma_experts, "it does not run Gemma 4 with experts"), CheckTypes(model, runs)});
}

Verdict JudgeLlamaCpp(const ModelOutline& model) {
  const Objection types = CheckTypes(model, IsGgmlType);
  if (IsDeepSeek4(model)) {
    return Judge({types, CheckSettings(model, Setting::kLlamaCpp), CheckLlamaCppLayers(model)});
  }
  return Judge({types, Unless(!ArchitectureOf(model).empty(), "the model names no architecture")},
               IsListed(model)
                   ? ""
                   : absl::StrFormat("if it knows the architecture '%s'", ArchitectureOf(model)));
}

Objection CheckOneFile(const ModelOutline& model) {
  return Unless(model.files <= 1, "it does not read split sets");
}

Verdict JudgeDs4(const ModelOutline& model, Engine ds4) {
  if (!IsDeepSeek4(model)) return {false, "it runs only DeepSeek V4 Flash"};
  const bool four_bits =
      Holds(model, [](TensorType type) { return type == kQ4_K || type == kMXFP4; });
  return Judge({CheckDs4Experts(model, ds4), CheckDs4Types(model),
                CheckSettings(model, Setting::kDs4), CheckDs4Layers(model), CheckOneFile(model)},
               four_bits ? "in a version later than May 2026, for the 4-bit experts" : "");
}

Verdict JudgeLucebox(const ModelOutline& model) {
  if (!IsDeepSeek4(model)) {
    return {false, Holds(model, IsMix) ? absl::StrFormat("only Assay reads the tables of '%s'",
                                                         ArchitectureOf(model))
                                       : "Assay knows its rules for deepseek4 alone"};
  }
  const bool affine = Holds(model, [](TensorType type) { return type == kQ2_0_ROCM_AFFINE; });
  return Judge({CheckTypes(model, [](TensorType type) { return FindType(type) != nullptr; }),
                CheckSettings(model, Setting::kLucebox), CheckOneFile(model),
                Unless(!deepseek4::DraftLayers(model.metadata, model.tensors),
                       "it would take the draft blocks for layers")},
               affine ? "in a build that reads type 107 as affine" : "");
}

}  // namespace

const char* EngineName(Engine engine) {
  constexpr const char* kNames[] = {"Assay", "llama.cpp", "ds4-cuda", "ds4-cpu", "lucebox"};
  return kNames[static_cast<int>(engine)];
}

std::span<const ExpertTypes> Ds4ExpertTypes(Engine ds4) {
  static constexpr ExpertTypes kTypes[] = {
      {kIQ2_XXS, kIQ2_XXS, kQ2_K}, {kQ4_K, kQ4_K, kQ4_K}, {kMXFP4, kMXFP4, kMXFP4}};
  return std::span(kTypes).first(ds4 == Engine::kDs4Cuda ? 3 : 1);
}

Verdict JudgeEngine(Engine engine, const ModelOutline& model) {
  switch (engine) {
    case Engine::kAssay:
      return JudgeAssay(model);
    case Engine::kLlamaCpp:
      return JudgeLlamaCpp(model);
    case Engine::kLucebox:
      return JudgeLucebox(model);
    default:
      return JudgeDs4(model, engine);
  }
}

}  // namespace assay
