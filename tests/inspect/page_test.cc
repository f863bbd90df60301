#include "inspect/page/page.h"

#include <cfloat>
#include <cmath>

#include "tests/inspect/toy_model.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string PageOf(const ModelSource& model) {
  const TempDir dir;
  ThreadPool pool(1);
  return ModelPage(Save(model, dir), nullptr, pool).value();
}

std::string PageWith(const std::vector<uint64_t>& bytes, const std::vector<float>& losses,
                     float own = 0.02F, const std::string& measure = "kl") {
  MemorySource model;
  model.AddF32("output.weight", {256, 2}, std::vector<float>(512));
  Metadata& metadata = model.mutable_metadata();
  metadata.Set("assay.choice.curve.bytes", bytes);
  metadata.Set("assay.choice.curve.loss", losses);
  metadata.Set("assay.choice.loss", own);
  metadata.Set("assay.choice.measure", measure);
  return PageOf(model);
}

TEST(Page, BarsAreAsLongAsTheirBytes) {
  MemorySource model;
  model.AddF32("blk.0.ffn_up.weight", {256, 4}, std::vector<float>(1024));
  model.Add({"blk.1.ffn_up.weight", TensorType::kF16, {256, 2}}, std::vector<std::byte>(1024));
  EXPECT_THAT(PageOf(model),
              AllOf(ContainsRegex("<th>ffn_up</th>[^\n]*width:80.00%[^\n]*width:20.00%[^\n]*26.67"),
                    ContainsRegex("<th>1</th>[^\n]*width:25.00%[^\n]*16.00"),
                    Not(HasSubstr("Size against"))));
}

TEST(Page, TheCurveSpansItsAxesAndMarksTheFile) {
  EXPECT_THAT(PageWith({1024, 4096}, {0.5F, 0.001F}),
              AllOf(HasSubstr("Size against divergence"), HasSubstr("<title>1.00 KiB, 0.5</title>"),
                    HasSubstr("points=\"80.2,44.7 579.8,320.0 \""),
                    ContainsRegex("this file: 2[.0-9]* KiB, 0.02<")));
  EXPECT_THAT(PageWith({1}, {1}, 1, "weight-error"), HasSubstr("Size against weight error"));
}

TEST(Page, ExtremeCurvesGiveSmallFiniteCharts) {
  for (const std::string& page :
       {PageWith({1}, {0}, 0), PageWith({1, INT64_MAX}, {FLT_MAX, FLT_TRUE_MIN}),
        PageWith({5, 5, 5}, {0, 1, 0})}) {
    const size_t start = page.find("<svg");
    ASSERT_NE(start, std::string::npos);
    const std::string chart = page.substr(start, page.find("</svg>") - start);
    EXPECT_THAT(chart, Not(ContainsRegex("nan|inf|\"-")));
    EXPECT_LT(chart.size(), 5000);
  }
}

TEST(Page, AMalformedCurveLeavesTheRest) {
  MemorySource text;
  text.mutable_metadata().Set("assay.choice.curve.bytes", "<script>");
  for (const std::string& page :
       {PageOf(text), PageWith({}, {}), PageWith({1, 2}, {1}), PageWith({2, 1}, {1, 1}),
        PageWith({1}, {NAN}), PageWith({1}, {-1}), PageWith({UINT64_MAX}, {1}),
        PageWith({1}, {1}, INFINITY), PageWith({1}, {1}, 1, "<script>"),
        PageWith(std::vector<uint64_t>(65, 1), std::vector<float>(65, 1))}) {
    EXPECT_THAT(page, AllOf(HasSubstr("curve is malformed"), HasSubstr("Metadata"),
                            Not(HasSubstr("<svg")), Not(HasSubstr("<script"))));
  }
}

}  // namespace
}  // namespace assay
