// Our own functions, against libm's.

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/math/narrow.h"
#include "kernels/math/wide.h"

namespace assay {
namespace {

constexpr int kTrials = 20000;

TEST(WideMath, AgreesWithLibm) {
  Random random(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    const double x = random.Uniform(-690, 690);
    ASSERT_NEAR(wide::Exp(x) / std::exp(x), 1, 1e-15) << x;
    ASSERT_NEAR(wide::Log(std::exp(x)), std::log(std::exp(x)), 1e-15 * (1 + std::abs(x))) << x;
    const double angle = std::ldexp(x, static_cast<int>(random.Int(-30, 28)));
    ASSERT_NEAR(wide::SinCos(angle).sin, std::sin(angle), 1e-15) << angle;
    ASSERT_NEAR(wide::SinCos(angle).cos, std::cos(angle), 1e-15) << angle;
  }
  EXPECT_EQ(wide::Pow(10000, 0), 1);
  EXPECT_NEAR(wide::Pow(10000, -0.25), 0.1, 1e-16);
}

TEST(NarrowMath, AgreesWithLibm) {
  Random random(2);
  for (int trial = 0; trial < kTrials; ++trial) {
    const float x = random.Uniform(-120, 120);
    ASSERT_NEAR(Exp2(x) / std::exp2(double{x}), 1, 3e-7) << x;
    ASSERT_NEAR(CoarseExp2(-std::abs(x)) / std::exp2(-std::abs(double{x})), 1, 1.1e-4) << x;
  }
  for (int n = 0; n > -127; --n) EXPECT_EQ(PowerOfTwo(static_cast<float>(n)), std::ldexp(1.0F, n));
}

TEST(NarrowMath, SoftplusAndSigmoidAgreeWithLibm) {
  Random random(4);
  for (int trial = 0; trial < kTrials; ++trial) {
    const float x = random.Uniform(-1, 1) * (trial % 2 == 0 ? 3.0F : 80.0F);
    // Rounding x * log2(e) costs more the larger x is.
    const double bound = 4e-7 + 1e-7 * std::abs(x);
    ASSERT_NEAR(Softplus(x) / std::log1p(std::exp(double{x})), 1, bound) << x;
    ASSERT_NEAR(Sigmoid(x) * (1 + std::exp(-double{x})), 1, bound) << x;
  }
  EXPECT_EQ(Softplus(1e30F), 1e30F);
  EXPECT_GT(Softplus(-1e30F), 0);
}

// Masking depends on it.
TEST(NarrowMath, FarBelowIsExactlyZero) {
  for (const float x : {-127.0F, -1e7F, -kInfinity}) {
    EXPECT_EQ(ToBits(CoarseExp2(x)), 0U);
    EXPECT_EQ(ToBits(PowerOfTwo(x)), 0U);
  }
}

TEST(Rounder, StaysWithinHalfAStepAndWithinItsLimbs) {
  Random random(3);
  for (int trial = 0; trial < kTrials; ++trial) {
    const float peak = std::ldexp(random.Uniform(1, 2), static_cast<int>(random.Int(-40, 59)));
    const Rounder rounder(ToBits(peak));
    const double step = rounder.step();
    ASSERT_TRUE(rounder.in_range());
    ASSERT_EQ(rounder.ToByte(-peak), -127);
    ASSERT_EQ(rounder.ToLimbs(peak).high, 127);
    ASSERT_EQ(kIntegerBias * rounder.step(), kIntegerBias * step);
    const float x = peak * random.Uniform(-1, 1);
    const Limbs limbs = rounder.ToLimbs(x);
    ASSERT_NEAR(rounder.ToByte(x), x / step, 0.5001);
    ASSERT_NEAR(256 * limbs.high + limbs.low, 256.0 * x / step, 0.503);
  }
}

}  // namespace
}  // namespace assay
