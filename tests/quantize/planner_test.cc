#include "quantize/planner.h"

#include "base/random.h"
#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(Planner, ARuleWinsAndChangesOnlyWhatItMatches) {
  const MemorySource model = ToyModel();
  Random random(1);
  for (const Preset& preset : Presets()) {
    if (preset.scope != Preset::Scope::kAnyModel) continue;
    const std::string base = absl::StrCat("preset = '", preset.name, "'\n");
    const int64_t layer = random.Int(0, 15);
    std::string expected = PlannedTypes(model, base, "");
    expected[2 + 8 * layer + 4] = 'b';
    const std::string rule = absl::StrCat("[[rule]]\ntype='Q4_1'\nrole='attn_v'\nlayers=", layer);
    EXPECT_EQ(PlannedTypes(model, base + rule, ""), expected) << preset.name;
  }
}

TEST(Planner, TheFirstMatchingRuleWins) {
  EXPECT_EQ(PlannedTypes(ToyModel({.layers = 4}),
                         "rule = [{type='Q6_K', layers=1}, {type='Q2_K', role='ffn'}]", "ffn_up"),
            "2622");
}

TEST(Planner, ATiedEmbeddingHasBothRoles) {
  const MemorySource model = ToyModel({.tied = true});
  EXPECT_EQ(PlannedTypes(model, "rule = [{type='Q8_0', role='output'}]", "token_embd"), "8");
  EXPECT_EQ(PlannedTypes(model, "rule = [{type='Q8_0', role='token_embd'}]", "token_embd"), "8");
}

TEST(Planner, RefusesARuleThatDoesNothing) {
  const MemorySource model = ToyModel();
  const auto plan = [&](const std::string& keys) {
    return PlanFor(model, "[[rule]]\ntype='Q6_K'\nrole='ffn'\n[[rule]]\ntype='Q8_0'\n" + keys);
  };
  EXPECT_ERROR(plan("role = 'experts'"), "recipe line 4 matches no tensor");
  EXPECT_ERROR(plan("pattern = 'norm'"), "matches no tensor that can be quantized");
  EXPECT_ERROR(plan("role = 'ffn_up'"), "earlier rules take all");
  EXPECT_ERROR(plan("layers = '10..16'"), "names layer 16, but the model has 16");
  EXPECT_ERROR(plan("layers = -17"), "names layer -17");
  EXPECT_ERROR(plan("layers = '5..2'"), "backwards");
}

TEST(Planner, RequantizesOnlyWhenAllowed) {
  MemorySource model;
  model.Add({"blk.0.ffn_up.weight", TensorType::kQ8_0, {256, 2}}, std::vector<std::byte>(16 * 34));
  EXPECT_ERROR(PlanFor(model, "preset = 'Q2_K'"), "blk.0.ffn_up.weight is already Q8_0");
  EXPECT_OK(PlanFor(model, "preset = 'Q2_K'", {.allow_requantize = true}));
  EXPECT_OK(PlanFor(model, "preset = 'Q8_0'"));
}

TEST(Planner, OrdersTensorsAndSetsMetadataAsLlamaQuantizeDoes) {
  MemorySource model = ToyModel({.layers = 11});
  model.mutable_metadata().Set("split.count", uint16_t{0});
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, PlanFor(model, "preset = 'Q4_K_M'"));
  const std::vector<TensorInfo> tensors = PlannedInfos(model, result.plan);
  EXPECT_EQ(tensors[0].name, "output.weight");
  EXPECT_EQ(tensors[2].name, "blk.0.attn_k.weight");
  EXPECT_EQ(tensors.back().name, "blk.10.ffn_up.weight");
  const Metadata& metadata = result.plan.metadata;
  EXPECT_FALSE(metadata.Has("split.count"));
  EXPECT_EQ(*metadata.GetInt("general.quantization_version"), 2);
  EXPECT_EQ(*metadata.GetInt("general.file_type"), 15);
  EXPECT_EQ(metadata.entries().back().key, "general.file_type");
}

TEST(Planner, TakesTheFileTypeFromTheBulkWithoutAPreset) {
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result,
                       PlanFor(ToyModel(), "rule = [{type='Q8_0', layers=0}, {type='Q6_K'}]"));
  EXPECT_EQ(*result.plan.metadata.GetInt("general.file_type"), 18);
}

TEST(Planner, PureDropsTheMixButNotTheRulesOrTheFallback) {
  const std::string recipe = "preset = 'Q4_K_M'\nrule = [{type='Q8_0', role='attn_k'}]";
  EXPECT_EQ(PlannedTypes(ToyModel({.layers = 1}), recipe, "", {.pure = true}), "448f444444");
  EXPECT_EQ(PlannedTypes(ToyModel({.layers = 1, .columns = 96}), recipe, "", {.pure = true}),
            "cc8fcccccc");
}

TEST(Planner, CopyKeepsTheTypesAndTheFileType) {
  MemorySource model = ToyModel({.layers = 1});
  model.mutable_metadata().Set("general.file_type", uint32_t{31});
  EXPECT_EQ(PlannedTypes(model, "preset = 'copy'", ""), "ffffffffff");
  EXPECT_EQ(*PlanFor(model, "preset = 'copy'")->plan.metadata.GetInt("general.file_type"), 31);
}

TEST(Planner, OverriddenKeysWinAndSteerThePreset) {
  const PlannerOptions options = {
      .key_overrides = {{"general.file_type", uint32_t{99}}, {"llama.expert_count", uint32_t{8}}}};
  const MemorySource model = ToyModel({.layers = 2});
  EXPECT_EQ(PlannedTypes(model, "preset = 'Q2_K'", "attn_k", options), "88");
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, PlanFor(model, "preset = 'Q2_K'", options));
  EXPECT_EQ(*result.plan.metadata.GetInt("general.file_type"), 99);
}

TEST(Planner, WeighsTheOutputColumnsThatTheLastNormMagnifies) {
  for (const float gain : {2.0F, -16.0F}) {
    MemorySource model = ToyModel();
    std::vector<float> norm(256, 1);
    norm[9] = gain;
    model.AddF32("output_norm.weight", {256}, norm);
    ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, PlanFor(model, "preset = 'Q4_K_M'"));
    std::vector<float> expected;
    if (gain != 2) {
      expected.resize(256, 1);
      expected[9] = 256.0F * 256 / 511;
    }
    EXPECT_EQ(result.plan.tensors[0].importances, expected);
    EXPECT_THAT(result.plan.tensors[2].importances, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace assay
