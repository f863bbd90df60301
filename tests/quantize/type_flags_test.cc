#include "quantize/type_flags.h"

#include "tests/quantize/toy_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<ExplainedPlan> PlanWith(const TypeFlags& flags, bool tied = false) {
  ASSAY_ASSIGN_OR_RETURN(std::vector<RecipeRule> rules, RulesOf(flags));
  return MakePlan(ToyModel({.layers = 1, .tied = tied}), {*FindPreset("F16"), std::move(rules)});
}

// Of the output, the embedding, and K, the norm, O, Q, V, down, gate and up.
std::string Types(const TypeFlags& flags, bool tied = false) {
  const absl::StatusOr<ExplainedPlan> result = PlanWith(flags, tied);
  if (!result.ok()) return result.status().ToString();
  std::string types;
  for (const PlannedTensor& tensor : result->plan.tensors)
    types += TypeName(tensor.type).substr(1, 1);
  return types;
}

TEST(TypeFlags, RankAsInLlamaQuantize) {
  TypeFlags flags = {.tensor_types = {{"FFN_(up|gate)=q5_k"}, {R"((?=ffn)\D+=Q2_K)"}, {"t=q4_k"}}};
  EXPECT_EQ(Types(flags), "4443444255");
  flags.output_type = "q6_k";
  EXPECT_EQ(Types(flags), "6443444255");
  EXPECT_EQ(Types(flags, true), "643444255");
  flags.embedding_type = "Q8_0";
  EXPECT_EQ(Types(flags), "6843444255");
  EXPECT_EQ(Types(flags, true), "843444255");
  flags.leave_output = true;
  EXPECT_EQ(Types(flags), "3843444255");
  EXPECT_THAT(PlanWith(flags, true)->warnings,
              ElementsAre(HasSubstr("--leave-output-tensor matches no tensor"),
                          HasSubstr("--output-tensor-type has no effect")));
}

TEST(TypeFlags, LetAPatternNameGemmasPerLayerTable) {
  MemorySource model = ToyModel({.layers = 1, .tied = true});
  model.AddF32("per_layer_token_embd.weight", {256, 2}, std::vector<float>(512));
  const auto table_type = [&](const TypeFlags& flags) {
    const ExplainedPlan result = MakePlan(model, {*FindPreset("F16"), *RulesOf(flags)}).value();
    EXPECT_THAT(result.warnings, testing::IsEmpty());
    return TypeName(result.plan.tensors.front().type);
  };
  TypeFlags flags;
  flags.embedding_type = "Q8_0";
  EXPECT_EQ(table_type(flags), "Q8_0");
  flags.tensor_types = {{"per_layer=q5_k"}};
  EXPECT_EQ(table_type(flags), "Q5_K");
}

TEST(TypeFlags, ReadAFileHoweverItWasSaved) {
  const TempDir dir;
  for (const char* text :
       {"ffn_up=q5_k ffn=q2_k", "\xef\xbb\xbf# mix\r\n\r\nffn_up=Q5_K\t\r\nffn=q2_k\r\n",
        "ffn_up=q5_k # best\rffn=q2_k\r"}) {
    EXPECT_EQ(Types({.tensor_types = {{dir.Write("types", text), true}}}), "1113111225");
  }
  const auto read = [&](const char* text) {
    return PlanWith({.tensor_types = {{dir.Write("types", text), true}}});
  };
  EXPECT_ERROR(read("\n"), "holds no PATTERN=TYPE");
  EXPECT_ERROR(read("\nffn = q2_k"), "line 2 (ffn): expected PATTERN=TYPE without spaces");
  EXPECT_ERROR(read("ffn=q2_k\nmlp=q2_k"), "line 2 (mlp=q2_k) matches no tensor");
}

TEST(TypeFlags, NameTheCauseOfAMistake) {
  EXPECT_ERROR(PlanWith({.tensor_types = {{"norm=q8_0"}}}), "--tensor-type norm=q8_0 matches no");
  EXPECT_ERROR(PlanWith({.tensor_types = {{"=q8_0"}}}), "expected PATTERN=TYPE");
  EXPECT_ERROR(PlanWith({.tensor_types = {{"(=q8_0"}}}), "not a regular expression");
  EXPECT_ERROR(PlanWith({.output_type = "Q4_K_M"}), "--output-tensor-type: cannot write type");
}

}  // namespace
}  // namespace assay
