#include "tests/quantize/toy_model.h"

#include <map>

#include "absl/strings/match.h"
#include "tests/support/status_matchers.h"

namespace assay {

MemorySource ToyModel(const ToyShape& shape) {
  MemorySource source;
  Metadata& metadata = source.mutable_metadata();
  metadata.Set("general.file_type", uint32_t{0});
  metadata.Set("general.architecture", shape.architecture);
  metadata.Set(shape.architecture + ".block_count", shape.layers);
  metadata.Set(shape.architecture + ".attention.head_count", uint32_t{8});
  metadata.Set(shape.architecture + ".attention.head_count_kv", shape.key_heads);
  metadata.Set(shape.architecture + ".expert_count", shape.experts);

  const auto add = [&](const std::string& name, int64_t rows = 2) {
    source.AddF32(name + ".weight", {shape.columns, rows},
                  std::vector<float>(shape.columns * rows));
  };
  for (int64_t layer = int64_t{shape.layers} - 1; layer >= 0; --layer) {
    const std::string block = absl::StrCat("blk.", layer, ".");
    add(block + "attn_norm", 1);
    for (const char* name : {"attn_v", "attn_q", "attn_k", "attn_output"}) add(block + name);
    for (const char* name : {"ffn_up", "ffn_gate", "ffn_down"}) {
      add(block + name + (shape.experts > 0 ? "_exps" : ""));
    }
    if (shape.experts > 0) {
      for (const char* name : {"ffn_gate_inp", "ffn_up_shexp"}) add(block + name);
    }
  }
  add("token_embd");
  if (!shape.tied) add("output");
  return source;
}

absl::StatusOr<ExplainedPlan> PlanFor(const ModelSource& source, const std::string& recipe,
                                      const PlannerOptions& options) {
  ASSAY_ASSIGN_OR_RETURN(const Recipe parsed, ParseRecipe(recipe));
  return MakePlan(source, parsed, options);
}

std::string PlannedTypes(const ModelSource& source, const std::string& recipe,
                         const std::string& part, const PlannerOptions& options) {
  using enum TensorType;
  const std::map<TensorType, char> letters = {
      {kQ2_K, '2'},  {kQ3_K, '3'},     {kQ4_K, '4'},    {kQ5_K, '5'},    {kQ6_K, '6'},
      {kQ8_0, '8'},  {kQ4_0, 'a'},     {kQ4_1, 'b'},    {kQ5_0, 'c'},    {kQ5_1, 'd'},
      {kF16, 'h'},   {kF32, 'f'},      {kBF16, 'g'},    {kIQ2_XXS, 'p'}, {kIQ2_XS, 'q'},
      {kIQ2_S, 'r'}, {kIQ3_XXS, 's'},  {kIQ3_S, 't'},   {kIQ4_XS, 'x'},  {kIQ4_NL, 'n'},
      {kMXFP4, 'm'}, {kQ3_1_MIX, 'T'}, {kQ2_1_MIX, 'D'}};
  const absl::StatusOr<ExplainedPlan> plan = PlanFor(source, recipe, options);
  if (!plan.ok()) return plan.status().ToString();
  std::string types;
  for (const TensorInfo& tensor : PlannedInfos(source, plan->plan)) {
    if (absl::StrContains("^" + tensor.name, part)) types += letters.at(tensor.type);
  }
  return types;
}

}  // namespace assay
