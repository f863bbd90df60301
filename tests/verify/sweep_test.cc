#include "verify/bench/sweep.h"

#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<int> Depths(const Sweep& sweep, int context_length = 1 << 20) {
  return DepthsOf(sweep, context_length).value();
}

std::string Error(const Sweep& sweep) { return DepthsOf(sweep, 4096).status().ToString(); }

TEST(Sweep, GoesAsFarAsItIsToldOrAsFits) {
  EXPECT_EQ(Depths({}).size(), 16);
  EXPECT_EQ(Depths({}).back(), 32768);
  EXPECT_THAT(Depths({}, 5000), ElementsAre(2048, 4096, 4872));
  EXPECT_THAT(Depths({}, 130), ElementsAre(2));
  EXPECT_THAT(Depths({.ctx_start = 4}), ElementsAre(4));
  EXPECT_THAT(Depths({.ctx_max = 100}), ElementsAre(100));
  EXPECT_THAT(Depths({.ctx_max = 3000, .step_incr = INT32_MAX}), ElementsAre(2048, 3000));
  EXPECT_THAT(Depths({.depths = "2048, 4"}), ElementsAre(2048, 4));
}

TEST(Sweep, MultipliesAndRoundsUp) {
  EXPECT_THAT(Depths({.ctx_start = 1, .ctx_max = 10, .step_mul = "1.5"}),
              ElementsAre(1, 2, 3, 5, 8, 10));
  EXPECT_THAT(Depths({.ctx_max = 6144, .step_mul = "1"}), ElementsAre(2048, 4096, 6144));
  EXPECT_THAT(Depths({.step_mul = "1e300"}), ElementsAre(2048, 32768));
}

TEST(Sweep, BadOptionsAreNamed) {
  for (const char* factor : {"0.5", "nan", "two"}) {
    EXPECT_THAT(Error({.step_mul = factor}), HasSubstr("--step-mul"));
  }
  for (const char* list : {"0", "4,,8", "4k"}) {
    EXPECT_THAT(Error({.depths = list}), HasSubstr("--depths"));
  }
  EXPECT_THAT(Error({.ctx_start = 9, .ctx_max = 8}), HasSubstr("above --ctx-max"));
  EXPECT_THAT(Error({.ctx_max = 4000}), HasSubstr("context of 4096"));
  EXPECT_THAT(Error({.depths = "4000,4"}), HasSubstr("context of 4096"));
  EXPECT_THAT(Error({.gen_tokens = INT32_MAX}), HasSubstr("context of 4096"));
}

}  // namespace
}  // namespace assay
