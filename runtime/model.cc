#include "runtime/model.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "runtime/architectures/deepseek4.h"
#include "runtime/architectures/gemma4.h"
#include "runtime/architectures/transformer.h"

namespace assay {
namespace {

struct Architecture {
  absl::string_view name;
  absl::StatusOr<std::unique_ptr<Model>> (*load)(const GgufReader& file, Backend& backend,
                                                 const ModelOptions& options);
};

template <TransformerTraits kTraits>
absl::StatusOr<std::unique_ptr<Model>> Transformer(const GgufReader& file, Backend& backend,
                                                   const ModelOptions& options) {
  return LoadTransformer(kTraits, file, backend, options);
}

constexpr Architecture kArchitectures[] = {
    {"deepseek4", LoadDeepSeek4},
    {"gemma4", LoadGemma4},
    {"gpt2", Transformer<TransformerTraits{.positions = Positions::kLearned,
                                           .layer_norm = true,
                                           .fused_qkv = true,
                                           .gated = false,
                                           .activation = Activation::kGelu}>},
    {"llama",
     Transformer<TransformerTraits{.positions = Positions::kRopeAdjacent, .experts = true}>},
    {"qwen2", Transformer<TransformerTraits{.positions = Positions::kRopeHalves}>},
    {"qwen3",
     Transformer<TransformerTraits{.positions = Positions::kRopeHalves, .head_norms = true}>},
    {"qwen3moe", Transformer<TransformerTraits{
                     .positions = Positions::kRopeHalves, .head_norms = true, .experts = true}>},
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> Model::Load(const GgufReader& file, Backend& backend,
                                                   const ModelOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const std::string name, file.metadata().GetString("general.architecture"));
  for (const Architecture& architecture : kArchitectures) {
    if (name == architecture.name) return architecture.load(file, backend, options);
  }
  const auto append_name = [](std::string* out, const Architecture& a) {
    absl::StrAppend(out, a.name);
  };
  return InvalidInput("cannot run the architecture '%s': Assay runs %s", name,
                      absl::StrJoin(kArchitectures, ", ", append_name));
}

}  // namespace assay
