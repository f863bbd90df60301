// The counts and sizes are those of ds4's published files.

#include "quantize/deepseek4.h"

#include <map>

#include "tests/quantize/flash_model.h"
#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using deepseek4::Key;
using testing::ElementsAre;
using testing::Pair;
using enum TensorType;

struct Census {
  Census(const ModelSource& model, const char* preset) {
    const Plan plan = PlanFor(model, absl::StrCat("preset = '", preset, "'")).value().plan;
    for (const TensorInfo& tensor : PlannedInfos(model, plan)) {
      ++counts[tensor.type];
      gigabytes += static_cast<double>(tensor.bytes()) / 1e9;
    }
  }

  std::map<TensorType, int> counts;
  double gigabytes = 0;
};

Metadata Mended(const ModelSource& model, const PlannerOptions& options = {}) {
  return PlanFor(model, "preset = 'ds4-q2'", options).value().plan.metadata;
}

TEST(DeepSeek4, Ds4PresetsGiveThePublishedFiles) {
  for (const int drafts : {0, 1}) {
    const FlashModel model(drafts);
    const Census q2(model, "ds4-q2");
    EXPECT_THAT(q2.counts, ElementsAre(Pair(kF32, 492), Pair(kF16, 359), Pair(kQ8_0, 345),
                                       Pair(kQ2_K, 43), Pair(kIQ2_XXS, 86), Pair(kI32, 3)));
    EXPECT_NEAR(q2.gigabytes, 86.71, 0.005);
    EXPECT_NEAR(Census(model, "ds4-hybrid").gigabytes, 97.59, 0.005);
    EXPECT_EQ(PlannedTypes(model, "preset = 'ds4-hybrid'", "up_exps"),
              std::string(37, 'p') + "444444");
  }
}

TEST(DeepSeek4, MixDiffersFromThemInItsExpertsAlone) {
  const Census mix(FlashModel(1), "mix");
  EXPECT_NEAR(mix.gigabytes, 106.91, 0.005);
  EXPECT_THAT(mix.counts, ElementsAre(Pair(kF32, 492), Pair(kF16, 359), Pair(kQ8_0, 345),
                                      Pair(kI32, 3), Pair(kQ3_1_MIX, 43), Pair(kQ2_1_MIX, 86)));
}

TEST(DeepSeek4, HybridKeepsTheSmallMatricesThatSteerIt) {
  for (const char* part : {"blk.2.indexer.attn_q_b", "blk.2.attn_compressor_kv"}) {
    EXPECT_EQ(PlannedTypes(FlashModel(), "preset = 'hybrid'", part), "h");
  }
  EXPECT_EQ(PlannedTypes(FlashModel(), "preset = 'hybrid'", "blk.2.attn_q_b"), "4");
}

TEST(DeepSeek4, KeysAreMendedForEveryEngine) {
  FlashModel model(1);
  model.mutable_metadata().Set(Key("swiglu_clamp_exp"), 7.0F);
  model.mutable_metadata().Set(Key("expert_count"), int64_t{256});
  const Metadata mended = Mended(model);
  for (const auto& [key, count] :
       {std::pair{"block_count", 43U}, {"vocab_size", 129280U}, {"expert_count", 256U}}) {
    EXPECT_TRUE(*mended.Find(Key(key)) == Value(count)) << key;
  }
  EXPECT_FALSE(mended.Has(Key("nextn_predict_layers")));
  EXPECT_EQ(*mended.GetFloats(Key("swiglu_clamp_exp")), std::vector(43, 7.0F));
  EXPECT_EQ(*mended.GetFloats(Key("swiglu_clamp_shexp")), std::vector(43, 7.0F));
  EXPECT_EQ(mended.GetInts(Key("attention.compress_ratios"))->size(), 43);

  model.mutable_metadata().Set(Key("swiglu_clamp_exp"), std::vector(3, 7.0F));
  EXPECT_ERROR(PlanFor(model, "preset = 'ds4-q2'"), "swiglu_clamp_exp has 3 items for 44 layers");
}

TEST(DeepSeek4, AMissingScalingKeepsTheMeaningOfItsDialect) {
  FlashModel model;
  model.mutable_metadata().Remove(Key("rope.scaling.factor"));
  EXPECT_EQ(*Mended(model).GetFloat(Key("rope.scaling.factor")), 1);
  model.mutable_metadata().Remove(Key("expert_gating_func"));
  EXPECT_EQ(*Mended(model).GetFloat(Key("rope.scaling.factor")), 16);
  EXPECT_EQ(*Mended(model).GetInt(Key("expert_gating_func")), 4);
}

TEST(DeepSeek4, PruningFollowsTheRatiosAndTheHashedLayers) {
  for (const char* recipe : {"preset = 'ds4-q2'", "preset = 'Q8_0'"}) {
    ASSERT_OK_AND_ASSIGN(const ExplainedPlan result,
                         PlanFor(FlashModel(), recipe, {.pruned_layers = {{1, 1}, {4, 42}}}));
    EXPECT_THAT(*result.plan.metadata.GetInts(Key("attention.compress_ratios")),
                ElementsAre(0, 4, 128));
    EXPECT_EQ(*result.plan.metadata.GetInt(Key("hash_layer_count")), 2);
  }
}

TEST(DeepSeek4, WeightsStandInForAMissingImatrixEntry) {
  const FlashModel model;
  PlannerOptions options;
  options.imatrix.emplace().imatrix.entries["blk.0.ffn_up_exps.weight"] = {std::vector(4096, 2.0F),
                                                                           {1}};
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, PlanFor(model, "preset = 'ds4-q2'", options));
  for (const PlannedTensor& tensor : result.plan.tensors) {
    EXPECT_EQ(tensor.importances_from_weights,
              tensor.type == kIQ2_XXS && tensor.name != "blk.0.ffn_up_exps.weight");
  }
  EXPECT_THAT(result.warnings, testing::Contains(testing::HasSubstr("their own weights stand in")));
}

}  // namespace
}  // namespace assay
