#include "edit/parts.h"

#include "gguf/writer.h"
#include "tests/edit/models.h"
#include "tests/gguf/random_model.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;

TEST(Parts, FollowTheLimits) {
  const TempDir dir;
  const auto model =
      GgufReader::Open(Saved(LayeredModel(TensorType::kQ8_0), dir.Path("m"))).value();
  const EditPlan plan = PlanCopy(*model);
  EXPECT_THAT(CutIntoParts(plan, {}).value(), ElementsAre(13));
  EXPECT_THAT(CutIntoParts(plan, {.max_tensors = 5}).value(), ElementsAre(5, 5, 3));
  EXPECT_THAT(CutIntoParts(plan, {10, 0, true}).value(), ElementsAre(0, 10, 3));
  EXPECT_ERROR(CutIntoParts(plan, {.max_bytes = 40'000}), "blk.0.ffn_down_exps.weight cannot");
}

TEST(Parts, AreAsFullAsTheSizeAllows) {
  const TempDir dir;
  const auto model =
      GgufReader::Open(Saved(LayeredModel(TensorType::kQ8_0), dir.Path("m"))).value();
  EditPlan plan = PlanCopy(*model);
  plan.part_tensors = {7, 6};
  const int64_t size = LayOutEdit(plan).value()[0].size;
  EXPECT_EQ(CutIntoParts(plan, {.max_bytes = size}).value()[0], 7);
  EXPECT_EQ(CutIntoParts(plan, {.max_bytes = size - 1}).value()[0], 6);
}

TEST(Parts, OfRandomModelsInEitherByteOrderMergeToTheSameFile) {
  Random random(1);
  int sets = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const TempDir dir;
    const MemorySource source = RandomContainer(random);
    const auto model = GgufReader::Open(Saved(source, dir.Path("whole"))).value();
    EditPlan plan = PlanCopy(*model);
    plan.big_endian = random.Int(0, 1) == 1;
    const PartLimits limits = {static_cast<int>(random.Int(0, 3)), random.Int(1000, 12'000),
                               random.Int(0, 1) == 1};
    const auto counts = CutIntoParts(plan, limits);
    if (!counts.ok()) continue;
    sets += counts->size() > 1 ? 1 : 0;
    plan.part_tensors = *counts;
    ASSERT_OK(WriteEdit(plan, dir.Path("part.gguf"), {}));

    const std::string last = GgufFilePaths(dir.Path("part"), {*counts}).back();
    ASSERT_OK_AND_ASSIGN(const auto set, GgufReader::Open(last));
    for (const GgufReader::Part& part : set->parts()) {
      EXPECT_LE(part.size, limits.max_bytes);
      EXPECT_EQ(part.alignment, model->parts()[0].alignment);
      EXPECT_EQ(part.big_endian, plan.big_endian);
    }
    EXPECT_EQ(PresentParts(*set), counts->size() > 1 ? *counts : std::vector<size_t>());
    EditPlan merge = PlanCopy(*set);
    merge.big_endian = false;
    ASSERT_OK(WriteEdit(merge, dir.Path("merged"), {}));
    ASSERT_TRUE(Contents(dir.Path("merged")) == Contents(dir.Path("whole"))) << trial;
  }
  EXPECT_GT(sets, 50);
}

}  // namespace
}  // namespace assay
