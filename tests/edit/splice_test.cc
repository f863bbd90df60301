#include "edit/splice.h"

#include "tests/edit/models.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

class Splice : public testing::Test {
 protected:
  // The names of the tensors that come from the donor.
  absl::StatusOr<std::vector<std::string>> Taken(const SpliceChoice& choice) const {
    const TempDir dir;
    const auto base = GgufReader::Open(Saved(base_, dir.Path("base"))).value();
    const auto donor = GgufReader::Open(Saved(donor_, dir.Path("donor"))).value();
    ASSAY_ASSIGN_OR_RETURN(const EditPlan plan, PlanSplice(*base, *donor, choice));
    std::vector<std::string> names;
    for (const TensorRef& tensor : plan.tensors) {
      if (tensor.model == donor.get()) names.push_back(tensor.info().name);
    }
    return names;
  }

  MemorySource base_ = LayeredModel(TensorType::kQ2_K);
  MemorySource donor_ = LayeredModel(TensorType::kQ4_K);
  const std::vector<float> one_ = {1};
};

TEST_F(Splice, ChoosesByLayerRolePatternAndName) {
  EXPECT_THAT(
      Taken({.layers = {"-1"}}).value(),
      ElementsAre("blk.3.attn_norm.weight", "blk.3.attn_q.weight", "blk.3.ffn_down_exps.weight"));
  EXPECT_THAT(Taken({.layers = {"0", "3.."}, .roles = {"Experts"}}).value(),
              ElementsAre("blk.0.ffn_down_exps.weight", "blk.3.ffn_down_exps.weight"));
  EXPECT_THAT(Taken({{"token_embd.weight"}, {"1"}, {}, {"_q"}}).value(),
              ElementsAre("token_embd.weight", "blk.1.attn_q.weight"));
  EXPECT_THAT(Taken({.roles = {"output"}}).value(), ElementsAre("token_embd.weight"));
}

TEST_F(Splice, AChoiceThatMatchesNothingIsAnError) {
  EXPECT_ERROR(Taken({}), "no tensor is chosen");
  EXPECT_ERROR(Taken({.layers = {"2..4"}}), "names layer 4, but the model has 4");
  EXPECT_ERROR(Taken({.roles = {"experts,attn_v"}}), "--role attn_v matches no tensor");
  EXPECT_ERROR(Taken({.layers = {"0"}, .patterns = {"embd"}}), "--pattern embd matches no");
  EXPECT_ERROR(Taken({.names = {"absent"}}), "absent is missing from both");
}

TEST_F(Splice, ListsAllThatDoesNotFit) {
  donor_.mutable_metadata().Set("toy.block_count", uint64_t{4});
  ASSERT_OK(Taken({.layers = {"0"}}));
  donor_.mutable_metadata().Set("toy.block_count", uint32_t{5});
  donor_.mutable_metadata().Set("tokenizer.ggml.tokens", std::vector<std::string>{"b", "a"});
  donor_.AddF32("blk.0.only_donor", {1}, one_);
  base_.AddF32("blk.0.only_base", {1}, one_);
  base_.AddF32("blk.0.shape", {1}, one_);
  donor_.AddF32("blk.0.shape", {2}, std::vector<float>(2));
  EXPECT_EQ(Taken({.layers = {"0"}}).status().message(),
            "the donor does not fit:\n"
            "  toy.block_count is u32 4 in the base, but u32 5 in the donor\n"
            "  tokenizer.ggml.tokens differs\n"
            "  tensor blk.0.only_base is missing from the donor\n"
            "  tensor blk.0.only_donor is missing from the base\n"
            "  tensor blk.0.shape is 1 in the base, but 2 in the donor");
}

TEST_F(Splice, RefusesOtherWeightsUnlessAllowed) {
  donor_ = LayeredModel(TensorType::kQ4_K, 2);
  EXPECT_ERROR(Taken({.roles = {"experts"}}), "blk.0.attn_norm.weight differs");
  EXPECT_OK(Taken({.roles = {"experts"}, .allow_other_model = true}));
}

TEST_F(Splice, NeverPartsAMatrixFromItsScale) {
  donor_.AddF32("blk.0.attn_q.scale", {1}, one_);
  EXPECT_ERROR(Taken({{"blk.0.attn_q.weight"}}), "attn_q.scale is missing from the base");
  base_.AddF32("blk.0.attn_q.scale", {1}, one_);
  EXPECT_THAT(Taken({{"blk.0.attn_q.weight"}}).value(),
              ElementsAre("blk.0.attn_q.weight", "blk.0.attn_q.scale"));
}

}  // namespace
}  // namespace assay
