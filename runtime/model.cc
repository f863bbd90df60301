#include "runtime/model.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "runtime/architectures/deepseek4.h"
#include "runtime/architectures/gemma4.h"
#include "runtime/architectures/transformer.h"
#include "runtime/experts/store.h"

namespace assay {
namespace {

struct Architecture {
  absl::string_view name;
  absl::StatusOr<std::unique_ptr<Model>> (*load)(const ModelFile& file, Backend& backend,
                                                 const ModelOptions& options);
  bool simulates = false;
};

template <TransformerTraits kTraits>
absl::StatusOr<std::unique_ptr<Model>> Transformer(const ModelFile& file, Backend& backend,
                                                   const ModelOptions& options) {
  return LoadTransformer(kTraits, file, backend, options);
}

constexpr Architecture kArchitectures[] = {
    {"deepseek4", LoadDeepSeek4, true},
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

absl::StatusOr<std::unique_ptr<Model>> LoadAs(const Architecture& architecture,
                                              const ModelFile& file, Backend& backend,
                                              const ModelOptions& options) {
  if (options.simulate_low_precision && !architecture.simulates) {
    return InvalidInput("only deepseek4 has an FP8 and FP4 cache to simulate, and this model is %s",
                        architecture.name);
  }
  ASSAY_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, architecture.load(file, backend, options));
  if (model->experts() != nullptr && !options.place_experts_later) {
    ASSAY_RETURN_IF_ERROR(model->experts()->LoadWhole());
  }
  return model;
}

absl::StatusOr<std::unique_ptr<Model>> LoadAny(const ModelFile& file, Backend& backend,
                                               const ModelOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const std::string name,
                         file.source->metadata().GetString("general.architecture"));
  for (const Architecture& architecture : kArchitectures) {
    if (name == architecture.name) return LoadAs(architecture, file, backend, options);
  }
  const auto append_name = [](std::string* out, const Architecture& a) {
    absl::StrAppend(out, a.name);
  };
  return InvalidInput("cannot run the architecture '%s': Assay runs %s", name,
                      absl::StrJoin(kArchitectures, ", ", append_name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> Model::Load(const GgufReader& file, Backend& backend,
                                                   const ModelOptions& options) {
  return LoadAny({&file, &file}, backend, options);
}

absl::StatusOr<std::unique_ptr<Model>> Model::Outline(const ModelSource& source, Backend& backend) {
  return LoadAny({&source}, backend, {});
}

absl::Status FaultStatus(int32_t site) {
  if (site == Fault::kNone) return absl::OkStatus();
  // See architectures/parts.h.
  const std::string place =
      site == 0 ? "the embedding"
      : site == kLogitsSite
          ? "the output layer"
          : absl::StrFormat("the %s of layer %d",
                            site % 2 == 1 ? "attention" : "feed-forward block", (site - 1) / 2);
  return InvalidInput("%s gave an activation that is not finite, or far too large", place);
}

}  // namespace assay
