#include "kernels/cases/algebra_cases.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

class FloatProducts : public AgreementTest {};

TEST_P(FloatProducts, GiveTheDefinitionsBitsOnBothSidesOfEveryTile) {
  for (int i = 0; i < 48; ++i) {
    const int depth = MultiplyCase::kDepths[Pick(0, 7)];
    const MultiplyCase product(MultiplyCase::kSides[i % 8], MultiplyCase::kSides[(i + i / 8) % 8],
                               depth, random);
    EXPECT_TRUE(Agrees(product)) << product.op.rows << " x " << product.op.columns << " x "
                                 << product.op.depth;
  }
}

TEST_P(FloatProducts, AreNearTheExactSums) {
  for (int i = 0; i < 12; ++i) {
    const MultiplyCase p(9, 11, 50, random);
    const std::vector<float> out = p.Run(backend()).values;
    for (int m = 0; m < 9; ++m) {
      double sum = 0;
      for (int k = 0; k < 50; ++k) {
        const int64_t term = p.terms.empty() ? k : p.terms[k];
        sum += double{p.left[term * p.op.left.term_stride + m * p.op.left_row_stride]} *
               (p.gains.empty() ? 1 : p.gains[k]) * p.right[term * p.op.right.term_stride + 10];
      }
      const double old = p.before[m * p.op.out_stride + 10];
      const double by_mode[] = {sum, old + sum, old - sum};
      EXPECT_NEAR(out[m * p.op.out_stride + 10], by_mode[static_cast<int>(p.op.into)], 1e-4);
    }
  }
}

INSTANTIATE_ON_ALL_KERNELS(FloatProducts);

}  // namespace
}  // namespace assay
