// The uniform types 100 to 104 and 107. mix_test.cc has the two with codebooks.

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "kernels/decode.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

struct UniformType {
  TensorType type;
  std::vector<float> values;  // As lucebox documents them.
};

std::vector<float> Symmetric(std::vector<float> magnitudes) {
  for (size_t i = magnitudes.size(); i-- > 1;) magnitudes.push_back(-magnitudes[i]);
  return magnitudes;
}

std::vector<float> UpTo(int highest) {
  std::vector<float> magnitudes;
  for (int i = 0; i <= highest; ++i) magnitudes.push_back(static_cast<float>(i));
  return Symmetric(magnitudes);
}

std::vector<UniformType> UniformTypes() {
  const std::vector<float> fp4 = Symmetric({0, 1, 2, 3, 4, 6, 8, 10});
  return {{kQ4_0_ROCM, fp4},
          {kQ4_0_ROCM_FAST, fp4},
          {kQ6_0_ROCM, UpTo(31)},
          {kQ8_0_ROCM, UpTo(127)},
          {kQ3_0_ROCM, Symmetric({0, 1, 2, 4})},
          {kQ2_0_ROCM, {-1, 0, 1, 2}}};
}

// Each group takes the least scale that holds its peak, and each weight its nearest value.
std::vector<float> PlainlyRounded(std::vector<float> weights, const UniformType& uniform) {
  const auto [lowest, highest] = std::ranges::minmax(uniform.values);
  const size_t size = FormOf(uniform.type).sub_size;
  for (size_t first = 0; first < weights.size(); first += size) {
    const std::span<float> group = std::span(weights).subspan(first, size);
    const auto [low, high] = std::ranges::minmax(group);
    int byte = 1;
    while (ByteScale(byte) < std::max(low / lowest, high / highest)) ++byte;
    for (float& weight : group) {
      const float wanted = weight / ByteScale(byte);
      weight = ByteScale(byte) * std::ranges::min(uniform.values, {}, [&](float value) {
                 return std::abs(value - wanted);
               });
    }
  }
  return weights;
}

TEST(UniformTypes, BeatPlainRounding) {
  for (const UniformType& uniform : UniformTypes()) {
    for (const float deviation : {0.3F, 20.0F}) {
      const std::vector<float> weights = Random(1).Normals(1 << 13, deviation);
      const double plain = RelativeError(weights, PlainlyRounded(weights, uniform));
      for (const Effort effort : kEfforts) {
        EXPECT_LT(RelativeError(weights, RoundTrip(weights, {uniform.type, effort})), plain)
            << TypeName(uniform.type) << ", deviation " << deviation;
      }
    }
  }
}

TEST(UniformTypes, RecoverWeightsThatLieOnTheirGrid) {
  Random random(2);
  for (const auto& [type, values] : UniformTypes()) {
    std::vector<float> weights;
    for (int block = 0; block < 8 * 14; ++block) {
      for (int i = 0; i < 32; ++i) {
        const float value = values[random.Int(0, std::ssize(values) - 1)];
        weights.push_back(ByteScale(block) * (i % 16 == 3 ? std::ranges::max(values) : value));
      }
    }
    EXPECT_EQ(RoundTrip(weights, {type}), weights) << TypeName(type);
  }
}

// Type 107 then means the same in its plain reading and in its signed one.
TEST(UniformTypes, WriteOnlyValidScales) {
  for (const UniformType& uniform : UniformTypes()) {
    const size_t size = FindType(uniform.type)->block_bytes;
    const size_t scales = 32 / FormOf(uniform.type).sub_size;
    for (const int exponent : {-149, -20, -9, 0, 7}) {
      std::vector<float> weights = AwkwardRows(exponent);
      weights[300] = -LargestWeight(uniform.type);
      ASSERT_OK_AND_ASSIGN(const Bytes bytes, EncodeWeights(weights, {uniform.type}));
      for (size_t i = 0; i < bytes.size(); ++i) {
        if (i % size < size - scales) continue;
        ASSERT_LT(bytes[i], std::byte{0x7f});
      }
    }
  }
}

}  // namespace
}  // namespace assay
