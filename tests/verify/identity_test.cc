#include "verify/identity.h"

#include "tests/support/files.h"
#include "tests/support/mix_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

TEST(Identity, CoversCodebooksButNotWhereTheyAreKept) {
  const TempDir dir;
  ThreadPool pool(1);
  const auto identify = [&](const std::string& path) {
    return IdentifyModel(*GgufReader::Open(path).value(), pool).value();
  };
  const MemorySource model = RandomMixModel(1);
  ASSERT_OK(WriteGguf(model, dir.Path("embedded")));
  const ModelIdentity recorded = identify(dir.Path("embedded"));
  EXPECT_TRUE(identify(SavedWithLooseTables(model, dir.Path("loose"))) == recorded);

  const auto change = [](TensorInfo& tensor) {
    if (tensor.name == "blk.1.ffn_up_exps.weight") tensor.codebooks[2].levels[1][3] ^= 1;
  };
  const std::string swapped = SavedWithLooseTables(Changed(model, change), dir.Path("swapped"));
  EXPECT_THAT(DescribeDifferences(recorded, identify(swapped)),
              testing::ElementsAre(testing::HasSubstr("tensor blk.1.ffn_up_exps.weight differs")));
}

}  // namespace
}  // namespace assay
