#include <algorithm>
#include <cfenv>
#include <cmath>

#include "gguf/reader.h"
#include "kernels/decode.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/limits.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/files.h"
#include "tests/support/random.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

double ErrorOf(std::span<const float> weights, const Encoding& encoding) {
  return RelativeError(weights, RoundTrip(weights, encoding));
}

// What libggml's encoders give on Gaussian weights of deviation 0.02.
constexpr std::pair<TensorType, double> kGgmlErrors[] = {
    {kQ4_0, 0.0859}, {kQ4_1, 0.0783}, {kQ5_0, 0.0428}, {kQ5_1, 0.0379}, {kQ8_0, 0.00535},
    {kQ2_K, 0.2964}, {kQ3_K, 0.1508}, {kQ4_K, 0.0714}, {kQ5_K, 0.0361}, {kQ6_K, 0.0178}};

TEST(Encoder, BeatsGgmlAtEveryEffortAndGainsFromMore) {
  const std::vector<float> weights = Random(1).Normals(1 << 17, 0.02F);
  for (auto [type, bound] : kGgmlErrors) {
    for (const Effort effort : kEfforts) {
      const double error = ErrorOf(weights, {type, effort});
      EXPECT_LT(error, bound) << TypeName(type) << ", effort " << static_cast<int>(effort);
      bound = error * 1.001;  // The search's own measure is not quite the plain error.
    }
  }
}

TEST(Encoder, BeatsGgmlOnItsReferenceTensor) {
  SKIP_WITHOUT_SHARED("vectors/ggml-types");
  ASSERT_OK_AND_ASSIGN(const auto file,
                       GgufReader::Open(SharedPath("vectors/ggml-types/dequantized.gguf")));
  const auto floats = [&](const std::string& name) {
    std::vector<float> values(4 * 512);
    EXPECT_OK(
        file->ReadRows(*file->FindTensor(name), 0, std::as_writable_bytes(std::span(values))));
    return values;
  };
  const std::vector<float> weights = floats("F32");
  for (const TensorType type : QuantizedTypes()) {
    // Rows differ in scale by thousands, so each is judged by itself.
    const std::vector<float> ours = RoundTrip(weights, {type});
    const std::vector<float> theirs = floats(TypeName(type));
    double ratio = 0;
    for (int row = 0; row < 4; ++row) {
      const auto part = [&](const auto& all) { return std::span(all).subspan(row * 512, 512); };
      ratio +=
          RelativeError(part(weights), part(ours)) / RelativeError(part(weights), part(theirs));
    }
    EXPECT_LT(ratio / 4, 1) << TypeName(type);
  }
}

TEST(Encoder, KeepsScalesFiniteAndErrorsBoundedAtEveryMagnitude) {
  for (const TensorType type : QuantizedTypes()) {
    for (int exponent = -149; std::ldexp(1.0F, exponent) <= LargestWeight(FormOf(type));
         ++exponent) {
      const std::vector<float> weights = AwkwardRows(exponent);
      const std::vector<float> decoded = RoundTrip(weights, {type});
      // Two steps of the coarsest grid, and two of the finest that float16 allows.
      const float peak = std::ldexp(1.0F, exponent);
      const float bound = peak * 4 / (1 << FormOf(type).level_bits) + 0x1p-23F;
      for (size_t i = 0; i < weights.size(); ++i) {
        ASSERT_LE(std::abs(decoded[i] - weights[i]), bound)
            << TypeName(type) << ", 2^" << exponent << ", row " << i / 256;
      }
    }
  }
}

TEST(Encoder, HoldsItsLargestWeightsWithoutClamping) {
  for (const TensorType type : QuantizedTypes()) {
    std::vector<float> weights(256, LargestWeight(FormOf(type)));
    for (int i = 0; i < 256; i += 2) weights[i] = -weights[i];
    EXPECT_LT(ErrorOf(weights, {type}), 1.0 / (1 << FormOf(type).level_bits) * 1.5)
        << TypeName(type);
  }
}

TEST(Encoder, KeepsZeros) {
  for (const TensorType type : QuantizedTypes()) {
    EXPECT_THAT(RoundTrip(std::vector(256, 0.0F), {type}), testing::Each(0)) << TypeName(type);
  }
}

// Models trained for Q4_0 are published as 16-bit weights on its grid.
TEST(Encoder, RecoversWeightsThatLieOnASmallBlocksGrid) {
  Random random(2);
  std::vector<float> weights(64 * 256);
  float scale = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (i % 32 == 0) scale = HalfToFloat(FloatToHalf(random.Uniform(-0.01F, 0.01F)));
    weights[i] = scale * static_cast<float>(i % 32 == 5 ? -8 : random.Int(-7, 7));
  }
  for (const Effort effort : kEfforts) EXPECT_EQ(RoundTrip(weights, {kQ4_0, effort}), weights);
}

TEST(Encoder, LeavesMinus128OutOfQ8_0) {
  ASSERT_OK_AND_ASSIGN(const Bytes bytes,
                       EncodeWeights(Random(3).Normals(1 << 14), {kQ8_0, Effort::kThorough}));
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % sizeof(BlockQ8_0) < offsetof(BlockQ8_0, values)) continue;
    ASSERT_NE(bytes[i], std::byte{0x80});
  }
}

TEST(Encoder, MovesErrorAwayFromImportantColumns) {
  const std::vector<float> weights = Random(4).Normals(768 * 50);
  std::vector<float> importances(768, 1);
  for (const int column : {5, 300, 767}) importances[column] = 1000;
  for (const TensorType type : QuantizedTypes()) {
    Encoding encoding = {.target = type, .columns = 768};
    const double equal = RelativeError(weights, RoundTrip(weights, encoding), importances);
    encoding.importances = importances;
    EXPECT_LT(RelativeError(weights, RoundTrip(weights, encoding), importances), 0.8 * equal)
        << TypeName(type);
  }
}

TEST(Encoder, IgnoresTheCallersRoundingMode) {
  const std::vector<float> weights = Random(5).Normals(4096);
  const std::vector<float> expected = RoundTrip(weights, {kQ4_K});
  std::fesetround(FE_UPWARD);
  const std::vector<float> actual = RoundTrip(weights, {kQ4_K});
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(actual, expected);
}

TEST(Encoder, RoundsFloatsToTheNearestEven) {
  const std::vector<float> weights = {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, -65519, 0x3p-25F};
  EXPECT_EQ(RoundTrip(weights, {.target = kF32, .columns = 5}), weights);
  EXPECT_THAT(RoundTrip(weights, {.target = kF16, .columns = 5}),
              testing::ElementsAre(1, 1 + 0x1p-9F, 1 + 0x3p-8F, -65504, 0x1p-23F));
  EXPECT_THAT(RoundTrip(weights, {.target = kBF16, .columns = 5}),
              testing::ElementsAre(1, 1, 1 + 0x1p-6F, -65536, 0x3p-25F));
}

}  // namespace
}  // namespace assay
