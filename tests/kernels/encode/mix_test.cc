// Fitting and encoding types 105 and 106.

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "gguf/mix_tensors.h"
#include "kernels/encode/mix_fit.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

constexpr TensorType kMixTypes[] = {kQ3_1_MIX, kQ2_1_MIX};

std::vector<float> Scaled(std::vector<float> weights, float factor) {
  for (float& weight : weights) weight *= factor;
  return weights;
}

std::vector<int> ScaleBytes(std::span<const float> weights, TensorType type) {
  const Bytes bytes = EncodeWeights(weights, {type}).value();
  const size_t size = FindType(type)->block_bytes;
  std::vector<int> scales;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % size >= size - 2) scales.push_back(std::to_integer<int>(bytes[i]) & 0x7f);
  }
  return scales;
}

// The figures are those of lucebox's encoder on the same weights.
TEST(Mix, BeatsLuceboxOnItsBenchmark) {
  const std::vector<float> gaussian = LuceboxExpert(false);
  const std::vector<float> student = LuceboxExpert(true);
  const Encoding three = {.target = kQ3_1_MIX, .columns = 4096};
  const Encoding two = {.target = kQ2_1_MIX, .columns = 4096};
  EXPECT_LT(ErrorOf(gaussian, three), 0.1414 * 0.97);
  EXPECT_LT(ErrorOf(student, three), 0.1554 * 0.97);
  EXPECT_LT(ErrorOf(gaussian, two), 0.3287 * 0.86);
  EXPECT_LT(ErrorOf(student, two), 0.3686 * 0.86);
  EXPECT_LT(ErrorOf(RoundTrip(gaussian, {kMXFP4}), three), 0.1396 * 0.95);
  const std::vector<float> small = Scaled(gaussian, 0.1F);
  EXPECT_LT(ErrorOf(small, three), 0.1485 * 0.93);
  EXPECT_LT(ErrorOf(small, two), 0.3103 * 0.92);
}

TEST(Mix, GainsFromEffortAndFromImportances) {
  Random random(1);
  const std::vector<float> weights = random.Normals(1 << 17, 0.02F);
  std::vector<float> importances = random.Normals(256);
  for (float& importance : importances) importance = std::exp(importance);
  for (const TensorType type : kMixTypes) {
    const double blind = RelativeError(weights, RoundTrip(weights, {type}), importances);
    const double fast = ErrorOf(weights, {.target = type, .importances = importances});
    EXPECT_LT(fast, 0.93 * blind) << TypeName(type);
    EXPECT_LT(ErrorOf(weights, {type, Effort::kThorough, kF32, 256, importances}), fast);
  }
}

TEST(Mix, FitsItsCodebooksToTheWeights) {
  Random random(2);
  std::vector<float> even(1 << 16);
  for (float& weight : even) weight = random.Uniform(-1, 1);
  // Evenly spaced levels with one scale would give 1/8 and 1/4.
  EXPECT_LT(ErrorOf(even, {kQ3_1_MIX}), 0.117);
  EXPECT_LT(ErrorOf(even, {kQ2_1_MIX}), 0.235);
}

TEST(Mix, KeepsScalesFineAtAnyMagnitude) {
  const std::vector<float> weights = Random(3).Normals(1 << 14);
  for (const TensorType type : kMixTypes) {
    const double usual = ErrorOf(weights, {type});
    for (const float factor : {1e-30F, 1e-9F, 2e-3F, 0.7F, 5e3F}) {
      const std::vector<float> scaled = Scaled(weights, factor);
      EXPECT_NEAR(ErrorOf(scaled, {type}), usual, usual * 0.01) << factor;
      EXPECT_THAT(ScaleBytes(scaled, type),
                  testing::Each(testing::AllOf(testing::Ge(8), testing::Lt(0x7f))));
    }
  }
}

// Whether or not the sample happens to hold it.
TEST(Mix, HoldsAHugeWeightWithoutHarmToTheRest) {
  const std::vector<float> weights = Random(4).Normals(1 << 17, 0.02F);
  for (const TensorType type : kMixTypes) {
    const double usual = ErrorOf(weights, {type});
    for (const int at : {5, 37, 69, 101}) {
      std::vector<float> spiked = weights;
      spiked[at] = at % 3 == 0 ? 40 : -40;
      const std::vector<float> decoded = RoundTrip(spiked, {type});
      EXPECT_NEAR(decoded[at], spiked[at], 10);  // Its 15 neighbours pull its scale down.
      EXPECT_LT(RelativeError(std::span(weights).subspan(128), std::span(decoded).subspan(128)),
                usual * 1.02);
    }
  }
}

TEST(Mix, WritesValidLevelsAndScalesForAnyWeights) {
  for (const TensorType type : kMixTypes) {
    for (const int exponent : {-149, -126, -104, -30, 0, 15}) {
      const std::vector<float> rows = AwkwardRows(exponent);
      for (size_t first = 0; first < rows.size(); first += 256) {
        SCOPED_TRACE(absl::StrCat(TypeName(type), ", 2^", exponent, ", row ", first / 256));
        const std::span<const float> row = std::span(rows).subspan(first, 256);
        for (const auto& levels : FitCodebooks(row, {type, Effort::kThorough}).levels) {
          for (int k = 1; k < MixLevelCount(type); ++k) {
            ASSERT_LT(BrainToFloat(levels[k - 1]), BrainToFloat(levels[k]));
            ASSERT_TRUE(std::isfinite(BrainToFloat(levels[k]) - BrainToFloat(levels[k - 1])));
          }
        }
        ASSERT_THAT(ScaleBytes(row, type), testing::Each(testing::Lt(0x7f)));
        if (exponent < -105) continue;  // Below the least unit.
        ASSERT_LT(ErrorOf(row, {type}), type == kQ3_1_MIX ? 0.2 : 0.4);
      }
    }
    EXPECT_THAT(RoundTrip(std::vector(256, 0.0F), {type}), testing::Each(0));
  }
}

TEST(Mix, FitsTheSameHoweverTheRowsAreCut) {
  Random random(5);
  const std::vector<float> weights = random.Normals(96 * 900);
  for (const TensorType type : kMixTypes) {
    MixFitter fitter(type, Effort::kFast, 96, 900);
    for (std::span<const float> rest = weights; !rest.empty();) {
      const size_t count = std::min<size_t>(96 * random.Int(1, 50), rest.size());
      fitter.Observe(kF32, std::as_bytes(rest.first(count)));
      rest = rest.subspan(count);
    }
    EXPECT_EQ(fitter.Fit({}, {}), FitCodebooks(weights, {.target = type, .columns = 96}));
  }
}

}  // namespace
}  // namespace assay
