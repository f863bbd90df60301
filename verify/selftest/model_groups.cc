// Whole small models. Nothing is read back between their operations, so a back end may defer and
// fuse them, and single tokens go through its recorded graph.

#include "base/status.h"
#include "runtime/context.h"
#include "runtime/random_model.h"
#include "verify/selftest/groups.h"

namespace assay::selftest {
namespace {

absl::Status RunCalls(Trial& trial, const Model& model, std::span<const int> calls) {
  constexpr int kCapacity = 256;
  ASSAY_ASSIGN_OR_RETURN(const auto context, Context::Create(model, kCapacity));
  for (const int count : calls) {
    std::vector<int32_t> tokens(count);
    for (int32_t& id : tokens)
      id = static_cast<int32_t>(trial.random.Int(0, model.vocabulary() - 1));
    const std::string label =
        absl::StrFormat("%d tokens from position %d", count, context->position());
    // As in real use, a long prompt gives logits only at its end.
    ASSAY_RETURN_IF_ERROR(context->Evaluate(
        tokens, count > 8 ? count - 2 : 0,
        [&](size_t /*first*/, std::span<const float> logits, std::span<const int32_t> likeliest) {
          OpResult result = {{logits.begin(), logits.end()}};
          result.values.insert(result.values.end(), likeliest.begin(), likeliest.end());
          trial.Add(label, std::move(result));
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

absl::Status RunModel(Trial& trial, const std::string& kind, const RandomSizes& sizes,
                      const ModelOptions& options) {
  ASSAY_RETURN_IF_ERROR(RandomModel(kind, sizes, trial.random.Bits()).Save(trial.scratch_file));
  ASSAY_ASSIGN_OR_RETURN(const auto file, GgufReader::Open(trial.scratch_file));
  ASSAY_ASSIGN_OR_RETURN(const auto model, Model::Load(*file, trial.backend, options));
  const int prompt = sizes.width > RandomSizes().width ? 9 : 130;
  return RunCalls(trial, *model, {{1, 1, prompt, 1, 1, 2, 3, 4, 5, 1, 1}});
}

}  // namespace

void AddModelGroups(Groups& groups) {
  const auto add = [&](const std::string& kind, const char* variant, const RandomSizes& sizes,
                       const ModelOptions& options = {}) {
    groups.push_back({absl::StrCat("Model/", kind, variant),
                      [=](Trial& trial) { return RunModel(trial, kind, sizes, options); }});
  };
  for (const char* kind :
       {"gpt2", "llama", "mixtral", "qwen2", "qwen3", "qwen3moe", "gemma4", "deepseek4"}) {
    add(kind, "", {.experts = 4});
  }
  add("deepseek4", " with FP8 and FP4", {.experts = 4}, {.simulate_low_precision = true});
  // Real files have one type nearly throughout, and more rows than a GPU has room for at once.
  add("llama", " in Q4_K", {.width = 1024, .hidden = 2304, .type = TensorType::kQ4_K});
  add("qwen3moe", " in Q4_K", {.width = 512, .type = TensorType::kQ4_K, .experts = 16, .slots = 8});
  add("qwen3moe", " in Q8_0", {.width = 512, .type = TensorType::kQ8_0});
}

}  // namespace assay::selftest
