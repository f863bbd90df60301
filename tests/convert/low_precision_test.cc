#include "convert/low_precision.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "hwy/targets.h"
#include "kernels/decode.h"

namespace assay {
namespace {

float E4m3(std::byte byte) {
  const int code = static_cast<int>(byte);
  const int exponent = code >> 3 & 15;
  const int mantissa = code & 7;
  const double size =
      exponent == 0 ? std::ldexp(mantissa, -9) : std::ldexp(8 + mantissa, exponent - 10);
  return (code & 127) == 127 ? NAN : static_cast<float>(code < 128 ? size : -size);
}

class LowPrecision : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(LowPrecision, Fp8IsItsCodeTimesItsBlocksScale) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const TensorType type = round % 2 == 0 ? TensorType::kF32 : TensorType::kBF16;
    const int64_t block = random.Int(1, 130);
    const std::vector<std::byte> codes = random.Bytes(random.Int(1, 400));
    std::vector<float> scales = random.Normals(codes.size());
    for (float& scale : scales) {
      if (type == TensorType::kBF16)
        scale = E8m0ToFloat(static_cast<std::byte>(random.Int(3, 240)));
    }
    std::vector<std::byte> bytes(1 + RowBytes(type, std::ssize(codes)));
    DecodeFp8({codes.data(), std::ssize(codes), scales.data(), block}, type, &bytes[1]);
    std::vector<float> found(codes.size());
    Decode(type, std::vector(bytes.begin() + 1, bytes.end()).data(), found);
    for (size_t i = 0; i < codes.size(); ++i) {
      const float expected = E4m3(codes[i]) * scales[i / block];
      ASSERT_TRUE(std::isnan(expected)
                      ? std::isnan(found[i])
                      : std::bit_cast<int>(found[i]) == std::bit_cast<int>(expected))
          << found[i] << " is not " << expected << " in round " << round;
    }
  }
}

TEST_P(LowPrecision, RepackedFp4DecodesToTheSameNumbers) {
  constexpr float kSizes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  constexpr int64_t kBlocks = 253;
  const std::vector<std::byte> codes = Random(2).Bytes(16 * kBlocks);
  std::vector<std::byte> scales(kBlocks);
  for (int i = 0; i < kBlocks; ++i) scales[i] = static_cast<std::byte>(i);
  std::vector<std::byte> blocks(17 * kBlocks);
  RepackFp4(codes.data(), scales.data(), kBlocks, blocks.data());
  std::vector<float> found(32 * kBlocks);
  Decode(TensorType::kMXFP4, blocks.data(), found);
  for (int i = 0; i < std::ssize(found); ++i) {
    const int code = static_cast<int>(codes[i / 2]) >> i % 2 * 4 & 15;
    ASSERT_EQ(found[i], std::ldexp(code < 8 ? kSizes[code] : -kSizes[code - 8], i / 32 - 127)) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(EachTarget, LowPrecision,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST(E8m0, ReachesASubnormalAndNan) {
  EXPECT_EQ(E8m0ToFloat(std::byte{0}), 0x1p-127F);
  EXPECT_EQ(E8m0ToFloat(std::byte{127}), 1);
  EXPECT_TRUE(std::isnan(E8m0ToFloat(std::byte{255})));
}

TEST(Fp8Scale, IsExactOnlyAsAPowerOfTwoThatCannotUnderflow) {
  for (const float scale : {0.0F, 0x1p-124F, 0.25F}) EXPECT_TRUE(ScalesFp8Exactly(scale)) << scale;
  for (const float scale : {0x1p-125F, 0.75F, NAN}) EXPECT_FALSE(ScalesFp8Exactly(scale)) << scale;
}

}  // namespace
}  // namespace assay
