// Every device gives the scalar definition's bytes and errors.

#include <limits>

#include "base/random.h"
#include "kernels/encode/encoded_blocks.h"
#include "tests/kernels/encode/encode_support.h"
#include "tests/support/backends.h"
#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum TensorType;

class EncodeOnDevice : public BackendTest {
 protected:
  static absl::StatusOr<Bytes> OnDevice(std::span<const float> weights, Encoding encoding) {
    ASSAY_ASSIGN_OR_RETURN(encoding.device, OpenDevice(GetParam().device));
    return EncodeWeights(weights, encoding);
  }

  static void ExpectScalarBytes(std::span<const float> weights, Encoding encoding) {
    SCOPED_TRACE(absl::StrCat(TypeName(encoding.source), " to ", TypeName(encoding.target),
                              ", effort ", static_cast<int>(encoding.effort)));
    ASSERT_OK_AND_ASSIGN(const Bytes actual, OnDevice(weights, encoding));
    ASSERT_OK_AND_ASSIGN(encoding.device, OpenDevice(GetParam().device));
    const MixCodebooks codebooks = FitCodebooks(weights, encoding);
    encoding.device = {Device::Kind::kScalar};
    EXPECT_EQ(codebooks, FitCodebooks(weights, encoding));
    ASSERT_OK_AND_ASSIGN(const Bytes expected, EncodeWeights(weights, encoding));
    EXPECT_TRUE(actual == expected);
  }
};

TEST_P(EncodeOnDevice, MatchesScalarForEverySourceTargetAndEffort) {
  Random random(1);
  for (const TensorType target : EncodedBlocks::kTypes) {
    for (const TensorType source : {kF32, kF16, kBF16}) {
      for (const Effort effort : kEfforts) {
        const int64_t columns = FormOf(target).block_size * random.Int(1, 3);
        const int64_t rows = random.Int(1, effort == Effort::kFast ? 90 : 12);
        ExpectScalarBytes(random.Normals(columns * rows, 0.02F), {target, effort, source, columns});
      }
    }
  }
}

TEST_P(EncodeOnDevice, MatchesScalarOnAwkwardRowsOfEveryMagnitude) {
  for (const TensorType target : AllQuantizedTypes()) {
    for (const int exponent : {-148, -130, -100, -64, -50, -26, -21, -17, -12, 0, 7, 15}) {
      if (std::ldexp(1.0F, exponent) > LargestWeight(target)) continue;
      ExpectScalarBytes(AwkwardRows(exponent), {target});
    }
    ExpectScalarBytes(AwkwardRows(-18), {target, Effort::kFast, kF16});
    ExpectScalarBytes(AwkwardRows(-4), {target, Effort::kThorough});
  }
}

TEST_P(EncodeOnDevice, MatchesScalarWithImportances) {
  Random random(2);
  for (const TensorType target : AllQuantizedTypes()) {
    Encoding encoding = {target, Effort::kBalanced, kBF16, int64_t{FormOf(target).block_size} * 3};
    for (int i = 0; i < encoding.columns; ++i) {
      encoding.importances.push_back(std::ldexp(1.0F, static_cast<int>(random.Int(-30, 30))));
    }
    ExpectScalarBytes(random.Normals(encoding.columns * 13), encoding);
    encoding.columns = 256;
    encoding.importances.resize(encoding.columns, 0x1p20F);
    ExpectScalarBytes(AwkwardRows(LargestWeight(target) < 0x1p15F ? 7 : 15), encoding);
  }
}

TEST_P(EncodeOnDevice, NamesTheFirstWeightThatIsNotFinite) {
  Random random(3);
  for (const TensorType target : EncodedBlocks::kTypes) {
    for (const TensorType source : {kF32, kF16, kBF16}) {
      std::vector<float> weights = random.Normals(19 * 256);
      const int64_t at = random.Int(0, std::ssize(weights) - 1);
      const std::string place = absl::StrFormat("row %d, column %d is ", at / 256, at % 256);
      weights[at] = std::numeric_limits<float>::quiet_NaN();
      EXPECT_ERROR(OnDevice(weights, {target, Effort::kFast, source}), place + "NaN");
      weights[at] = -std::numeric_limits<float>::infinity();
      EXPECT_ERROR(OnDevice(weights, {target, Effort::kFast, source}), place + "infinite");
    }
  }
}

TEST_P(EncodeOnDevice, RefusesWeightsJustPastTheTypesRange) {
  for (const TensorType target : AllQuantizedTypes()) {
    const float largest = LargestWeight(target);
    for (const float sign : {1.0F, -1.0F}) {
      std::vector<float> weights(256, 0.5F);
      weights[77] = sign * largest;
      ExpectScalarBytes(weights, {target});
      for (const float beyond : {std::nextafter(largest, 3e38F), 3e38F}) {
        weights[77] = sign * beyond;
        EXPECT_ERROR(OnDevice(weights, {target}), "too large for " + TypeName(target));
      }
    }
  }
  EXPECT_ERROR(OnDevice(std::vector(256, 65520.0F), {kF16}), "too large for F16");
  EXPECT_ERROR(OnDevice(std::vector(256, 3.4e38F), {kBF16}), "too large for BF16");
}

INSTANTIATE_ON_FAST_BACKENDS(EncodeOnDevice);

}  // namespace
}  // namespace assay
