#include "convert/architectures/blueprint.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/float_mode.h"
#include "base/status.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {
namespace {

struct ModelType {
  absl::string_view name;
  Blueprint (*describe)(const Config& config);
};

constexpr auto kModelTypes = std::to_array<ModelType>({
    {"gpt2", DescribeGpt2},
    {"llama", DescribeLlama},
    {"mistral", DescribeMistral},
    {"qwen2", DescribeQwen2},
    {"qwen3", DescribeQwen3},
});

// Classifiers, and models with code of their own, share a type with the plain language model.
void CheckClass(const Config& config, absl::string_view model_type) {
  for (const JsonTree& name : config.json()["architectures"].items()) {
    const std::string lower = absl::AsciiStrToLower(name.text());
    const absl::string_view head = absl::StripPrefix(lower, model_type);
    if (head == "forcausallm" || head == "lmheadmodel" || head == "model") continue;
    config.Refuse("architectures",
                  absl::StrCat(name.Describe(), " in it is not a plain language model"));
    return;
  }
}

}  // namespace

Blueprint::Blueprint(std::string name) : architecture(std::move(name)) {
  metadata.Set("general.architecture", architecture);
  metadata.Set("general.type", "model");
}

void Blueprint::Set(const std::string& key, Value value) {
  metadata.Set(absl::StrCat(architecture, ".", key), std::move(value));
}

void Blueprint::AddWeight(const std::string& name, const std::string& stored_name,
                          std::vector<int64_t> shape, Layout layout) {
  tensors.push_back({name + ".weight", stored_name + ".weight", std::move(shape), layout});
}

void Blueprint::AddBias(const std::string& name, const std::string& stored_name, int64_t size,
                        Layout layout) {
  layout.transposed = false;
  tensors.push_back({name + ".bias", stored_name + ".bias", {size}, layout});
}

void Blueprint::AddLinear(const std::string& name, const std::string& stored_name, int64_t inputs,
                          int64_t outputs, bool bias, Layout layout) {
  AddWeight(name, stored_name, {inputs, outputs}, layout);
  if (bias) AddBias(name, stored_name, outputs, layout);
}

void Blueprint::AddEmbeddings(const Config& config, const std::string& stored_name, int64_t width,
                              bool tied_by_default) {
  vocabulary_size = config.Size("vocab_size", {}, Vocabulary::kMaxSize);
  tied = config.Flag("tie_word_embeddings", tied_by_default);
  Set("vocab_size", vocabulary_size);
  tensors.push_back({kEmbedding, stored_name + ".weight", {width, vocabulary_size}});
  tensors.push_back({kOutput, "lm_head.weight", {width, vocabulary_size}});
}

absl::StatusOr<Blueprint> ReadBlueprint(const JsonTree& config) {
  const ScopedDefaultFloatMode float_mode;
  const JsonTree& name = config["model_type"];
  const auto* type = std::ranges::find(kModelTypes, name.text(), &ModelType::name);
  if (type == kModelTypes.end()) {
    return InvalidInput("model_type is %s, but only these are supported: %s", name.Describe(),
                        absl::StrJoin(kModelTypes, ", ", [](std::string* out, const ModelType& t) {
                          absl::StrAppend(out, t.name);
                        }));
  }
  std::vector<std::string> problems;
  const Config reader(config, problems);
  CheckClass(reader, type->name);
  reader.Require("is_causal", true);
  for (const char* key : {"quantization_config", "quantization"}) {
    if (!config[key].is_null()) reader.Refuse(key, "only unquantized checkpoints are supported");
  }
  Blueprint blueprint = type->describe(reader);
  if (!problems.empty()) return InvalidInput("%s", absl::StrJoin(problems, "; "));
  return blueprint;
}

}  // namespace assay
