#include <algorithm>
#include <cfenv>
#include <cmath>

#include "base/random.h"
#include "gguf/reader.h"
#include "kernels/decode.h"
#include "kernels/encode/encoded_blocks.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

// What libggml's encoders give on Gaussian weights of deviation 0.02: without importances, and with
// log-normal ones of sigma 1. IQ2_XXS and IQ2_XS need some there, and got equal ones.
struct GgmlErrors {
  TensorType type;
  double plain, weighted;
};
constexpr GgmlErrors kGgmlErrors[] = {
    {kQ4_0, 0.0859, 0.0775},    {kQ4_1, 0.0783, 0.0639},   {kQ5_0, 0.0428, 0.0385},
    {kQ5_1, 0.0379, 0.0310},    {kQ8_0, 0.00535, 0.00534}, {kQ2_K, 0.2964, 0.2375},
    {kQ3_K, 0.1508, 0.1345},    {kQ4_K, 0.0714, 0.0649},   {kQ5_K, 0.0361, 0.0329},
    {kQ6_K, 0.0178, 0.0162},    {kIQ4_NL, 0.0762, 0.0705}, {kIQ4_XS, 0.0768, 0.0712},
    {kMXFP4, 0.1140, 0.1141},   {kIQ3_S, 0.1668, 0.1201},  {kIQ3_XXS, 0.2133, 0.1534},
    {kIQ2_XXS, 0.3436, 0.2979}, {kIQ2_XS, 0.2995, 0.2596}, {kIQ2_S, 0.2650, 0.2258}};

void ExpectGainsFromEffort(std::span<const float> weights, Encoding encoding, double bound) {
  for (const Effort effort : kEfforts) {
    encoding.effort = effort;
    const double error = ErrorOf(weights, encoding);
    EXPECT_LT(error, bound) << TypeName(encoding.target) << ", effort " << static_cast<int>(effort);
    bound = error * 1.001;  // The search's own measure is not quite the plain error.
  }
}

TEST(Encoder, BeatsGgmlAtEveryEffortAndGainsFromMore) {
  const std::vector<float> weights = Random(1).Normals(1 << 17, 0.02F);
  ASSERT_EQ(std::size(kGgmlErrors), QuantizedTypes().size());
  for (const GgmlErrors& ggml : kGgmlErrors)
    ExpectGainsFromEffort(weights, {ggml.type}, ggml.plain);
}

TEST(Encoder, BeatsGgmlWithImportances) {
  Random random(1);
  const std::vector<float> weights = random.Normals(1 << 17, 0.02F);
  Encoding encoding = {.columns = std::ssize(weights), .importances = random.Normals(1 << 17)};
  for (float& importance : encoding.importances) importance = std::exp(importance);
  for (const GgmlErrors& ggml : kGgmlErrors) {
    encoding.target = ggml.type;
    ExpectGainsFromEffort(weights, encoding, ggml.weighted);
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
    for (int exponent = -149; std::ldexp(1.0F, exponent) <= LargestWeight(type); ++exponent) {
      const std::vector<float> weights = AwkwardRows(exponent);
      const std::vector<float> decoded = RoundTrip(weights, {type});
      // Two of the coarsest steps, and two of the finest that float16 allows. A grid may have no
      // entry near a run, and a codebook's steps are several units wide.
      const float peak = std::ldexp(1.0F, exponent);
      const float coarse = HasGrid(type) ? peak : peak * 4 / (1 << FormOf(type).level_bits);
      const float bound = coarse + (FormOf(type).codebook.empty() ? 0x1p-23F : 0x1p-21F);
      for (size_t i = 0; i < weights.size(); ++i) {
        ASSERT_LE(std::abs(decoded[i] - weights[i]), bound)
            << TypeName(type) << ", 2^" << exponent << ", row " << i / 256;
      }
    }
  }
}

TEST(Encoder, HoldsItsLargestWeightsWithoutClamping) {
  for (const TensorType type : QuantizedTypes()) {
    std::vector<float> weights(256, LargestWeight(type));
    for (int i = 0; i < 256; i += 2) weights[i] = -weights[i];
    const double error = ErrorOf(weights, {type});
    if (HasGrid(type)) {  // Equal magnitudes suit a grid badly at any size.
      for (float& weight : weights) weight *= 0x1p-20F;
      EXPECT_NEAR(error, ErrorOf(weights, {type}), 1e-3) << TypeName(type);
    } else {
      EXPECT_LT(error, 1.5 / (1 << FormOf(type).level_bits)) << TypeName(type);
    }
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

TEST(Encoder, KeepsWeightsThatAreMXFP4Already) {
  Random random(6);
  std::vector<BlockMXFP4> blocks(253 * 8);
  for (size_t i = 0; i < blocks.size(); ++i) {
    // Every exponent whose values are finite, with every largest magnitude.
    blocks[i].exponent = i / 8;
    uint8_t levels[32];
    for (uint8_t& level : levels) level = random.Int(0, i % 8) + 8 * random.Int(0, 1);
    blocks[i].low.Set(levels);
  }
  std::vector<float> weights(blocks.size() * 32);
  Decode(kMXFP4, reinterpret_cast<const std::byte*>(blocks.data()), weights);
  for (const Effort effort : kEfforts) {
    Encoding encoding = {kMXFP4, effort};
    EXPECT_EQ(RoundTrip(weights, encoding), weights);
    for (int i = 0; i < encoding.columns; ++i) encoding.importances.push_back(i % 3 == 0 ? 1 : 0);
    EXPECT_EQ(RoundTrip(weights, encoding), weights);
  }
}

TEST(Encoder, TakesAnyFiniteImportances) {
  constexpr float kExtremes[] = {0, 0x1p-149F, 1e-30F, 1, 1e30F, 3.4e38F};
  Random random(7);
  for (const TensorType type : QuantizedTypes()) {
    for (const float common : kExtremes) {
      Encoding encoding = {.target = type, .importances = std::vector(256, common)};
      const std::vector<float> weights = random.Normals(1024);
      EXPECT_LT(RelativeError(weights, RoundTrip(weights, encoding)), 0.4) << TypeName(type);
      for (int i = 0; i < 40; ++i) {
        encoding.importances[random.Int(0, 255)] = kExtremes[random.Int(0, 5)];
      }
      for (const int exponent : {-149, -100, -24, 0, 15}) {
        const std::vector<float> decoded = RoundTrip(AwkwardRows(exponent), encoding);
        EXPECT_TRUE(std::ranges::all_of(decoded, [](float x) { return std::isfinite(x); }))
            << TypeName(type) << ", 2^" << exponent << ", importance " << common;
      }
    }
  }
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
    const double share = type == kMXFP4 ? 0.99 : 0.8;  // It can only halve or double its scale.
    EXPECT_LT(RelativeError(weights, RoundTrip(weights, encoding), importances), share * equal)
        << TypeName(type);
  }
}

// As where a column meets one of a model's massive activations.
TEST(Encoder, FitsADominantColumnWithoutLosingItsNeighbours) {
  constexpr int kColumn = 100;
  const std::vector<float> weights = Random(8).Normals(256 * 64);
  std::vector<float> column(256, 0);
  std::vector<float> neighbours(256, 0);
  column[kColumn] = 1;
  for (int i = 96; i < 112; ++i) neighbours[i] = i == kColumn ? 0 : 1;
  for (const TensorType type : QuantizedTypes()) {
    if (type == kMXFP4) continue;  // It can only halve or double its scale.
    Encoding encoding = {.target = type, .importances = std::vector(256, 1.0F)};
    const double usual = ErrorOf(weights, encoding);
    encoding.importances[kColumn] = 1e7F;
    const std::vector<float> decoded = RoundTrip(weights, encoding);
    // With only a scale to move, fitting one weight costs the others more.
    const bool has_min = FormOf(type).has_min;
    EXPECT_LT(RelativeError(weights, decoded, column), (has_min ? 0.1 : 0.6) * usual)
        << TypeName(type);
    EXPECT_LT(RelativeError(weights, decoded, neighbours), (has_min ? 1.5 : 8) * usual)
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
