#include "quantize/importances.h"

#include <cmath>

#include "base/random.h"
#include "tests/quantize/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kUp[] = "blk.0.ffn_up.weight";
constexpr char kExperts[] = "blk.0.ffn_down_exps.weight";

class Importances : public testing::Test {
 protected:
  Importances() {
    model_.AddF32("token_embd.weight", {32, 2}, std::vector<float>(64));
    model_.AddF32(kExperts, {32, 2, 3}, std::vector<float>(192));
    model_.AddF32(kUp, {32, 2}, std::vector<float>(64));
    imatrix_.entries[kUp] = {std::vector<float>(32, 6), {2}};
    imatrix_.entries[kExperts] = {std::vector<float>(96, 5), {1, 2, 3}};
  }

  absl::StatusOr<ExplainedPlan> Apply(const std::vector<std::string>& include = {},
                                      const std::vector<std::string>& exclude = {}) const {
    ASSAY_ASSIGN_OR_RETURN(const ChosenImatrix chosen, ChooseEntries(imatrix_, include, exclude));
    return PlanFor(model_, "preset = 'Q4_0'", {.imatrix = chosen});
  }

  MemorySource model_;
  Imatrix imatrix_;
};

TEST_F(Importances, GoToEachExpertWhateverTheirScale) {
  Random random(1);
  std::vector<float>& sums = imatrix_.entries[kExperts].sums;
  for (float& sum : sums) sum = std::ldexp(1.0F, static_cast<int>(random.Int(-149, 127)));
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, Apply());
  EXPECT_EQ(result.plan.tensors[1].importances, sums);
  EXPECT_THAT(result.warnings, IsEmpty());
  EXPECT_OK(CheckPlan(model_, result.plan));
}

TEST_F(Importances, ReportEveryGapAtOnce) {
  imatrix_.entries.erase(kUp);
  imatrix_.entries["blk.9.ffn_up.weight"] = {{1}, {1}};
  Imatrix::Entry& experts = imatrix_.entries[kExperts];
  experts.counts[0] = 0;
  std::fill_n(experts.sums.begin() + 32, 34, 0);
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, Apply());
  EXPECT_THAT(result.warnings,
              ElementsAre(HasSubstr("lacks blk.0.ffn_up.weight;"),
                          HasSubstr("never saw blk.0.ffn_down_exps.weight (expert 0)"),
                          HasSubstr("only zeros for blk.0.ffn_down_exps.weight (expert 1)"),
                          HasSubstr("some columns of blk.0.ffn_down_exps.weight (2)"),
                          HasSubstr("the model lacks: blk.9.ffn_up.weight")));
  const std::vector<float>& importances = result.plan.tensors[1].importances;
  EXPECT_THAT(std::vector(importances.begin(), importances.begin() + 64), Each(1));
  EXPECT_EQ(importances[66], 5);
  EXPECT_THAT(result.plan.tensors[2].importances, IsEmpty());
}

TEST_F(Importances, FindAnUnseenExpertInTheLegacyForm) {
  Imatrix::Entry& experts = imatrix_.entries[kExperts];
  experts.counts = {4};
  std::fill_n(experts.sums.begin() + 64, 32, 4);
  EXPECT_THAT(Apply()->warnings, ElementsAre(HasSubstr("(expert 2)")));
}

TEST_F(Importances, MayBeOneRowForAllExperts) {
  imatrix_.entries[kExperts] = {std::vector<float>(32, 5), {1}};
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, Apply());
  EXPECT_EQ(result.plan.tensors[1].importances, std::vector<float>(32, 5));
  EXPECT_THAT(result.warnings, IsEmpty());
}

TEST_F(Importances, MayBeAnEntryForEachExpert) {
  imatrix_.entries.erase(kExperts);
  imatrix_.entries["blk.0.ffn_down_exps.weight.expert.0"] = {std::vector<float>(32, 2), {1}};
  imatrix_.entries["layers.0.ffn.experts.2.w2.weight"] = {std::vector<float>(32, 4), {1}};
  EXPECT_THAT(Apply()->warnings,
              ElementsAre(HasSubstr("never saw blk.0.ffn_down_exps.weight (expert 1)")));
  imatrix_.entries["blk.0.ffn_down_exps.weight.expert_1"] = {std::vector<float>(32, 3), {1}};
  ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, Apply());
  EXPECT_THAT(result.warnings, IsEmpty());
  for (int i = 0; i < 96; ++i) EXPECT_EQ(result.plan.tensors[1].importances.at(i), 2 + i / 32);
  imatrix_.entries["layers.0.ffn.experts.2.w2.weight"].sums.resize(31);
  EXPECT_ERROR(Apply(), "experts.2.w2.weight has 31 values, not 32");
}

TEST_F(Importances, RefuseBadValuesAndLengthsInOneError) {
  imatrix_.entries[kExperts].sums.resize(32 * 6, 1);
  for (const float bad : {NAN, INFINITY, -1.0F}) {
    imatrix_.entries[kUp].sums[7] = bad;
    EXPECT_ERROR(Apply(), "NaN, infinite or negative values for blk.0.ffn_up.weight;");
    EXPECT_ERROR(Apply(), "blk.0.ffn_down_exps.weight (192 values, not 96)");
  }
  imatrix_.entries = {{"other", {{1}, {1}}}};
  EXPECT_ERROR(Apply(), "made for another model");
}

TEST_F(Importances, ComeOnlyFromTheChosenEntries) {
  imatrix_.entries[kUp].counts[0] = NAN;
  EXPECT_ERROR(Apply(), "--exclude-weights");
  for (const auto& result : {Apply({"_exps"}), Apply({}, {"ffn_up"})}) {
    ASSERT_OK(result);
    EXPECT_THAT(result->warnings, IsEmpty());
    EXPECT_TRUE(result->reasons[1].from_imatrix);
    EXPECT_FALSE(result->reasons[2].from_imatrix);
    EXPECT_EQ(*result->plan.metadata.GetInt("quantize.imatrix.entries_count"), 1);
  }
  EXPECT_ERROR(Apply({"_exps", "attn"}), "no entry of the imatrix has 'attn'");
  EXPECT_ERROR(Apply({}, {"ffn"}), "every entry");
}

TEST_F(Importances, LeaveNoPathInTheMetadata) {
  model_.mutable_metadata().Set("quantize.imatrix.file", "/old/imatrix.dat");
  for (const char* path : {"/data/text/wiki.txt", R"(C:\text\wiki.txt)", "wiki.txt"}) {
    imatrix_.datasets = {path};
    ASSERT_OK_AND_ASSIGN(const ExplainedPlan result, Apply());
    EXPECT_EQ(*result.plan.metadata.GetString("quantize.imatrix.dataset"), "wiki.txt");
    EXPECT_FALSE(result.plan.metadata.Has("quantize.imatrix.file"));
  }
}

}  // namespace
}  // namespace assay
