#include "quantize/pruning.h"

#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

PlannerOptions Without(const char* layers) { return {.pruned_layers = *ParseLayerRanges(layers)}; }

TEST(Pruning, NumbersLayersAnewAndCorrectsTheirKeys) {
  MemorySource model = ToyModel({.layers = 4});
  Metadata& metadata = model.mutable_metadata();
  for (const char* key : {"llama.feed_forward_length", "llama.rope.dimension_sections", "other"}) {
    metadata.Set(key, std::vector<int32_t>{10, 11, 12, 13});
  }
  metadata.Set("llama.leading_dense_block_count", uint32_t{2});
  metadata.Set("llama.nextn_predict_layers", uint32_t{1});
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result,
                       PlanFor(model, "preset='Q8_0'", Without("-1,0")));
  std::vector<std::string> moves;
  for (const PlannedTensor& tensor : result.plan.tensors) {
    const std::string& name = model.tensors()[tensor.source].name;
    if (name.ends_with("attn_q.weight")) moves.push_back(name + " " + tensor.name);
  }
  EXPECT_THAT(moves, ElementsAre("blk.1.attn_q.weight blk.0.attn_q.weight",
                                 "blk.2.attn_q.weight blk.1.attn_q.weight"));
  const Metadata& pruned = result.plan.metadata;
  EXPECT_EQ(*pruned.GetInt("llama.block_count"), 2);
  EXPECT_THAT(*pruned.GetInts("llama.feed_forward_length"), ElementsAre(11, 12));
  EXPECT_EQ(pruned.GetInts("llama.rope.dimension_sections")->size(), 4);
  EXPECT_EQ(pruned.GetInts("other")->size(), 4);
  EXPECT_EQ(*pruned.GetInt("llama.leading_dense_block_count"), 1);
  EXPECT_EQ(*pruned.GetInt("llama.nextn_predict_layers"), 0);
}

TEST(Pruning, GivesRulesTheNewNumbersAndTheImatrixTheOld) {
  const MemorySource model = ToyModel({.layers = 4});
  PlannerOptions options = Without("1");
  EXPECT_EQ(PlannedTypes(model, "rule = [{type='Q8_0', layers=-1}]", "ffn_up", options), "ff8");
  options.imatrix.emplace().imatrix.entries["blk.3.ffn_up.weight"] = {std::vector(256, 1.0F), {2}};
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, PlanFor(model, "preset='Q8_0'", options));
  EXPECT_EQ(result.plan.tensors.back().name, "blk.2.ffn_up.weight");
  EXPECT_TRUE(result.reasons.back().from_imatrix);
}

TEST(Pruning, RefusesWhatItCannotDo) {
  const MemorySource model = ToyModel({.layers = 4});
  EXPECT_ERROR(Pruning::Create({{{4, 4}}}, 4, model.tensors()), "names layer 4");
  EXPECT_ERROR(Pruning::Create({{{0, 3}}}, 4, model.tensors()), "leaves no layer");
  EXPECT_ERROR(Pruning::Create({{{1, 1}}}, 4, {}), "matches no tensor");
}

}  // namespace
}  // namespace assay
