// The expected types of the stock presets are those of llama-quantize.

#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

std::string Types(const std::string& preset, const std::string& part, const ToyShape& shape = {}) {
  return PlannedTypes(ToyModel(shape), "preset = '" + preset + "'", part);
}

// The output, the embedding, and then K, O, Q, V, down, gate and up of the fourth layer.
std::string Outline(const std::string& preset, const ToyShape& shape = {}) {
  std::string layer = Types(preset, "blk.3.", shape);
  std::erase(layer, 'f');
  return Types(preset, "^output", shape) + Types(preset, "token_embd", shape) + " " + layer;
}

TEST(Presets, ChooseTypesByRole) {
  EXPECT_EQ(Outline("Q2_K"), "62 2323322");
  EXPECT_EQ(Outline("Q3_K_S"), "63 3333333");
  EXPECT_EQ(Outline("Q3_K_M"), "63 3434433");
  EXPECT_EQ(Outline("Q3_K_L"), "63 3535533");
  EXPECT_EQ(Outline("Q4_K_S"), "64 4445444");
  EXPECT_EQ(Outline("Q4_K_M"), "64 4444444");
  EXPECT_EQ(Outline("Q5_K_S"), "65 5555555");
  EXPECT_EQ(Outline("Q6_K"), "66 6666666");
  EXPECT_EQ(Outline("Q4_0"), "6a aaaaaaa");
  EXPECT_EQ(Outline("Q8_0"), "88 8888888");
  EXPECT_EQ(Outline("F16"), "hh hhhhhhh");
}

TEST(Presets, ChooseCodebookTypesByRole) {
  EXPECT_EQ(Outline("IQ2_XXS"), "52 ppp2ppp");
  EXPECT_EQ(Outline("IQ2_XS", {.experts = 4}), "52 qqq4qqqq");
  EXPECT_EQ(Outline("IQ2_S"), "5t qtqtqqq");
  EXPECT_EQ(Outline("IQ2_M", {.experts = 8}), "5t 45r4rrrr");
  EXPECT_EQ(Outline("IQ2_M", {.columns = 576}), "8n nnnnnnn");
  EXPECT_EQ(Outline("IQ3_XXS"), "5t rtrt3ss");
  EXPECT_EQ(Outline("IQ3_XS"), "6t ststtss");
  EXPECT_EQ(Outline("IQ3_S", {.key_heads = 2}), "6t ttt4ttt");
  EXPECT_EQ(Outline("IQ3_M"), "6t t4t4ttt");
  EXPECT_EQ(Outline("IQ4_XS", {.key_heads = 2}), "6x xxx5xxx");
  EXPECT_EQ(Outline("MXFP4_MOE", {.experts = 8}), "88 8888mmm8");
}

TEST(Presets, ChooseTypesByWhetherThereIsAnImatrix) {
  const MemorySource model = ToyModel({.layers = 8});
  PlannerOptions with;
  with.imatrix.emplace().imatrix.entries["output.weight"] = {std::vector(256, 1.0F), {1}};
  for (const auto& [preset, plain, weighted] : {std::tuple{"Q4_0", "aaaaaaaa", "baaaaaaa"},
                                                {"IQ4_NL", "5nnnnnnn", "nnnnnnnn"},
                                                {"IQ3_XXS", "43333333", "ssssssss"}}) {
    const std::string recipe = absl::StrCat("preset = '", preset, "'");
    EXPECT_EQ(PlannedTypes(model, recipe, "ffn_down"), plain);
    EXPECT_EQ(PlannedTypes(model, recipe, "ffn_down", with), weighted);
  }
}

TEST(Presets, ChooseTypesByDepth) {
  EXPECT_EQ(Types("Q4_K_M", "attn_v"), "6644644644644666");
  EXPECT_EQ(Types("Q4_K_M", "ffn_down"), "6644644644644666");
  EXPECT_EQ(Types("Q5_K_M", "ffn_down", {.layers = 12}), "655655655666");
  EXPECT_EQ(Types("Q4_K_S", "ffn_down"), "5544444444444444");
  EXPECT_EQ(Types("Q3_K_M", "ffn_down"), "5444444444444444");
  EXPECT_EQ(Types("Q3_K_M", "attn_v"), "5544444444444444");
}

TEST(Presets, ChooseTypesByModel) {
  EXPECT_EQ(Outline("Q2_K", {.key_heads = 2}), "62 2324322");
  EXPECT_EQ(Outline("Q2_K", {.layers = 80, .key_heads = 1}), "62 2325322");
  EXPECT_EQ(Outline("Q2_K", {.layers = 80}), "62 2323322");
  EXPECT_EQ(Outline("Q4_K_M", {.experts = 8}), "64 85484444");
  EXPECT_EQ(Outline("Q4_K_M", {.experts = 64}), "64 44444444");
  EXPECT_EQ(Outline("Q2_K", {.tied = true}), "6 2323322");
  EXPECT_EQ(Outline("Q2_K", {.architecture = "falcon"}), "82 2223322");
  EXPECT_EQ(Types("Q4_K_M", "ffn_down", {.architecture = "falcon"}), "6544544544544555");
}

TEST(Presets, FallBackWhereBlocksDoNotFitTheRows) {
  EXPECT_EQ(Outline("Q2_K", {.columns = 576}), "8a aaaaaaa");
  EXPECT_EQ(Outline("Q4_K_S", {.columns = 576}), "8c cccdccc");
  EXPECT_EQ(Outline("Q4_K_M", {.columns = 328}), "hh hhhhhhh");
  EXPECT_EQ(Outline("Q8_0", {.columns = 328}), "hh hhhhhhh");
}

TEST(Presets, HybridIsQ2_KWithQ4_KWhereItMatters) {
  EXPECT_EQ(Outline("hybrid"), "42 4224222");
  EXPECT_EQ(Outline("hybrid", {.tied = true}), "4 4224222");
  EXPECT_EQ(Outline("hybrid", {.experts = 8}), "44 44442224");
  EXPECT_EQ(Types("hybrid", "ffn_down"), "4422422422422444");
  EXPECT_EQ(Types("hybrid", "ffn_down", {.experts = 64}), "4422422422422444");
}

TEST(Presets, HybridKeepsGemmasPerLayerProjectionsPrecise) {
  MemorySource model = ToyModel({.architecture = "gemma4", .layers = 1, .tied = true});
  for (const char* name :
       {"blk.0.inp_gate", "blk.0.proj", "per_layer_model_proj", "per_layer_token_embd"}) {
    model.AddF32(absl::StrCat(name, ".weight"), {256, 2}, std::vector<float>(512));
  }
  EXPECT_EQ(PlannedTypes(model, "preset = 'hybrid'", ""), "f444f22442288");
  EXPECT_ERROR(PlanFor(model, "preset = 'hybrid'", {.pruned_layers = {{0, 0}}}),
               "per_layer_token_embd");
}

TEST(Presets, MixFitsCodebooksToTheRoutedExperts) {
  EXPECT_EQ(Outline("mix", {.experts = 8}), "66 6666TDD6");
  EXPECT_EQ(Outline("mix", {.experts = 8, .columns = 96}), "88 8888TDD8");
  EXPECT_EQ(Types("mix", "_exps",
                  {.architecture = "deepseek4", .layers = 1, .experts = 8, .columns = 96}),
            "Taa");
  EXPECT_EQ(Outline("mix", {.experts = 8, .columns = 40}), "hh hhhhhhhh");
  const MemorySource model = ToyModel({.layers = 1, .experts = 8});
  EXPECT_EQ(PlannedTypes(model, "preset = 'mix'", "ffn_", {.pure = true}), "DDfD6");
  EXPECT_EQ(*PlanFor(model, "preset = 'mix'")->plan.metadata.GetInt("general.file_type"), 119);
}

TEST(Presets, RefuseModelsThatTheyAreNotFor) {
  EXPECT_THAT(Types("mix", ""), testing::HasSubstr("this model has none"));
  EXPECT_THAT(Types("ds4-q2", "", {.experts = 8}), testing::HasSubstr("this one is 'llama'"));
}

TEST(Presets, GiveWayToRulesThatNameLuceboxTypes) {
  const MemorySource model = ToyModel({.layers = 2, .experts = 8});
  const auto rule = [](const char* keys) { return absl::StrCat("rule = [{", keys, "}]"); };
  EXPECT_EQ(PlannedTypes(model, "preset = 'mix'\n" + rule("role='experts', layers=1, type='106'"),
                         "down"),
            "TD");
  EXPECT_ERROR(PlanFor(model, rule("role='experts', type='q3_1_rocmfp3_mix'")),
               "ffn_gate_exps.weight cannot be");
  EXPECT_ERROR(PlanFor(model, rule("role='output', type='106'")), "output.weight cannot be");
  EXPECT_EQ(*PlanFor(model, rule("type='104'"))->plan.metadata.GetInt("general.file_type"), 112);
}

TEST(Presets, AreFoundByNameAliasOrNumber) {
  for (const char* name : {"Q4_K_M", "q4_k_m", "Q4_K", "15"}) {
    ASSERT_OK_AND_ASSIGN(const Preset* preset, FindPreset(name));
    EXPECT_STREQ(preset->name, "Q4_K_M");
  }
  EXPECT_STREQ((*FindPreset("10"))->name, "Q2_K");
  EXPECT_ERROR(FindPreset("Q9"), "unknown preset 'Q9': use Q2_K, ");
  EXPECT_STREQ((*FindPreset("0"))->name, "F32");
  for (const char* name : {"iq1_s", "24"}) {
    EXPECT_ERROR(FindPreset(name), "the preset IQ1_S needs the type IQ1_S, which Assay does not");
  }
}

}  // namespace
}  // namespace assay
