#include "verify/bench/chart.h"

#include <gmock/gmock.h>

#include <vector>

namespace assay {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Chart, NamesStayText) {
  EXPECT_THAT(BenchChart({{{.ctx_tokens = 1}}}, {"<b>a&b\x01\xff\uffff", "</svg>"}),
              AllOf(HasSubstr(R"(>&lt;b&gt;a&amp;b\x01\xff\uffff<)"), HasSubstr(">&lt;/svg&gt;<"),
                    Not(HasSubstr("<b>"))));
}

TEST(Chart, HasAFinitePointForEachRow) {
  for (const bool log : {false, true}) {
    for (const double rate : {0.0, 0.25, 99.96, 1234567.0}) {
      std::vector<BenchRow> rows;
      for (const int depth : {32768, 1, 1, 1000}) {
        rows.push_back(
            {.ctx_tokens = depth, .prefill_tps = rate, .gen_tokens = 1, .gen_tps = 26400});
        EXPECT_THAT(BenchChart(rows, {.log_depths = log}),
                    AllOf(HasSubstr("<title>26,400 at 32,768<"), Not(ContainsRegex("nan|inf"))));
      }
    }
  }
}

}  // namespace
}  // namespace assay
