#include <algorithm>
#include <cstring>

#include "runtime/arena.h"
#include "tests/kernels/agreement.h"

namespace assay {
namespace {

struct Product {
  Product(Random& random, int rows, int columns, int depth) {
    const bool transposed = random.Int(0, 1) == 1;
    const int stored_terms = depth + 3;
    op = {.left = {nullptr, transposed ? 1 : rows + 1},
          .right = {nullptr, columns + 2},
          .left_row_stride = transposed ? stored_terms : 1,
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .into = static_cast<MultiplyOp::Into>(random.Int(0, 2)),
          .out_stride = columns + 5,
          .upper = random.Int(0, 2) == 0};
    left = random.Normals(size_t{1} * (rows + 1) * stored_terms);
    right = random.Normals(op.right.term_stride * stored_terms);
    before = random.Normals(op.out_stride * rows);
    if (random.Int(0, 1) == 1) gains = random.Normals(depth);
    terms.resize(random.Int(0, 1) * depth);
    for (int32_t& term : terms) term = static_cast<int32_t>(random.Int(0, stored_terms - 1));
  }

  // With the outputs that are not needed as they were before.
  std::vector<float> Run(Backend& backend) const {
    Arena arena(backend);
    MultiplyOp own = op;
    own.left.values = arena.Copy(left);
    own.right.values = arena.Copy(right);
    own.terms = terms.empty() ? nullptr : arena.Copy(terms);
    own.gains = gains.empty() ? nullptr : arena.Copy(gains);
    own.out = arena.Allocate<float>(before.size());
    backend.Copy(own.out, arena.Copy(before), before.size() * sizeof(float));
    backend.Multiply(own);
    std::vector<float> out(before.size());
    const auto bytes = backend.Read(own.out, out.size() * sizeof(float));
    if (bytes.ok()) std::memcpy(out.data(), bytes->data(), bytes->size());
    for (int64_t m = 0; op.upper && m < op.rows; ++m)
      std::copy_n(&before[m * op.out_stride], std::min<int64_t>(m, op.columns),
                  &out[m * op.out_stride]);
    return out;
  }

  MultiplyOp op;
  std::vector<float> left, right, before, gains;
  std::vector<int32_t> terms;
};

class FloatProducts : public AgreementTest {};

TEST_P(FloatProducts, GiveTheDefinitionsBitsOnBothSidesOfEveryTile) {
  constexpr int kSides[] = {1, 5, 16, 65, 128, 133, 257, 300};
  constexpr int kDepths[] = {0, 1, 7, 8, 9, 128, 129, 260};
  for (int i = 0; i < 48; ++i) {
    const Product product(random, kSides[i % 8], kSides[(i + i / 8) % 8], kDepths[Pick(0, 7)]);
    const std::vector<float> actual = product.Run(backend()), expected = product.Run(definition());
    EXPECT_EQ(std::memcmp(actual.data(), expected.data(), actual.size() * sizeof(float)), 0)
        << product.op.rows << " x " << product.op.columns << " x " << product.op.depth;
  }
}

TEST_P(FloatProducts, AreNearTheExactSums) {
  for (int i = 0; i < 12; ++i) {
    const Product p(random, 9, 11, 50);
    const std::vector<float> out = p.Run(backend());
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
