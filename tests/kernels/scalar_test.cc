// Equal bits could be equally wrong, so the definition is held against plain float64 formulas.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/arithmetic/product.h"
#include "kernels/blocks/block_types.h"
#include "kernels/decode.h"
#include "tests/kernels/agreement.h"
#include "tests/kernels/formulas.h"

namespace assay {
namespace {

double Activated(Activation activation, double x, double limit) {
  const auto silu = [](double y) { return y / (1 + std::exp(-y)); };
  switch (activation) {
    case Activation::kNone:
      return x;
    case Activation::kSilu:
      return silu(x);
    case Activation::kGelu:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::kClamp:
      return std::clamp(x, -limit, limit);
    case Activation::kClampedSilu:
      return silu(std::min(x, limit));
    case Activation::kSoftcap:
      return limit * std::tanh(x / limit);
  }
  return 0;
}

std::vector<float> DecodedMember(const HostProjection& p, int columns, int member) {
  std::vector<float> weights(size_t{1} * p.rows * columns);
  const std::byte* blocks = &p.weights[member * RowBytes(p.type, std::ssize(weights))];
  if (IsMix(p.type)) {
    Decode(p.type, p.codebooks[member], blocks, weights);
  } else {
    Decode(p.type, blocks, weights);
  }
  return weights;
}

double ProjectionError(const ProjectionCase& op, const OpResult& result) {
  const HostProjection& p = op.projections.front();
  const HostRoutes& routes = op.routes;
  ErrorMeter meter;
  for (int out = 0; out < op.output_rows(); ++out) {
    const int member = routes.slots == 0    ? 0
                       : routes.ids.empty() ? out % routes.slots
                                            : routes.ids[out];
    const int in = routes.slots == 0 || routes.own_inputs ? out : out / routes.slots;
    const std::vector<float> weights = DecodedMember(p, op.columns, member);
    const Row x = Normalized(&op.input[in * std::max(op.columns, op.stride)], op.columns, op.norm);
    for (int row = 0; row < p.rows; ++row) {
      double sum = p.bias.empty() ? 0 : p.bias[row];
      for (int i = 0; i < op.columns; ++i) sum += weights[row * op.columns + i] * x[i];
      meter.Add(result.values[out * op.out_stride() + row], Activated(p.activation, sum, p.limit));
    }
  }
  return meter.relative();
}

const float* HeadOf(const AttentionCase& op, int token, int head) {
  return &op.qkv[token * op.qkv_width() + head * op.shape.head_size];
}

Row Rotated(const AttentionCase& op, int token, int head, const HostNorm& norm) {
  Row row = Normalized(HeadOf(op, token, head), op.shape.head_size, norm);
  const int pairs = op.shape.rope_dimensions / 2;
  for (int pair = 0; pair < pairs; ++pair) {
    const auto [cos, sin] = op.rotations[token * pairs + pair];
    double& a = row[op.shape.rope_adjacent ? 2 * pair : pair];
    double& b = row[op.shape.rope_adjacent ? 2 * pair + 1 : pair + pairs];
    std::tie(a, b) = std::pair(a * cos - b * sin, a * sin + b * cos);
  }
  return row;
}

double AttentionError(const AttentionCase& op, const OpResult& result) {
  const AttentionShape& shape = op.shape;
  ErrorMeter meter;
  for (int token = 0; token < shape.tokens; token += 37) {
    const int first = shape.window == 0 ? 0 : std::max(0, token - shape.window + 1);
    for (int head = 0; head < shape.heads; ++head) {
      const int key_head = shape.heads + head / (shape.heads / shape.kv_heads);
      const Row query = Rotated(op, token, head, op.query_norm);
      Row logits;
      for (int key = first; key <= token; ++key) {
        const Row row = Rotated(op, key, key_head, op.key_norm);
        logits.push_back(op.scale * std::inner_product(row.begin(), row.end(), query.begin(), 0.0));
      }
      const double top = std::ranges::max(logits);
      double mass = 0;
      Row sums(shape.head_size);
      for (int key = first; key <= token; ++key) {
        const double p = std::exp(logits[key - first] - top);
        const Row value =
            Normalized(HeadOf(op, key, key_head + shape.kv_heads), shape.head_size, op.value_norm);
        mass += p;
        for (int i = 0; i < shape.head_size; ++i) sums[i] += p * value[i];
      }
      for (int i = 0; i < shape.head_size; ++i) {
        meter.Add(result.values[(token * shape.heads + head) * shape.head_size + i],
                  sums[i] / mass);
      }
    }
  }
  return meter.relative();
}

TEST_F(Definition, ProjectionsAreCloseToFloat64) {
  for (const TensorType type : ProductBlocks::kTypes) {
    const Form form = FormOf(type);
    const double bound = std::array{1e-6, 0.012, 0.025}[static_cast<int>(form.family)];
    for (const int variant : {0, 1, 2}) {
      ProjectionCase op(4, RoundUp(777, form.block_size), NormKind(variant), random);
      op.Add(type, 200, random).activation = Activation(variant);
      EXPECT_LT(ProjectionError(op, op.Run(backend)), bound) << TypeName(type) << ", " << variant;
    }
  }
}

TEST_F(Definition, RoutedProjectionsAreCloseToFloat64) {
  for (const TensorType type : {TensorType::kQ8_0, TensorType::kQ3_1_MIX, TensorType::kQ2_1_MIX}) {
    for (const HostRoutes& routes : std::vector<HostRoutes>{{12, 3, {11, 0, 4, 4, 7, 2, 9, 1, 3}},
                                                            {6, 2, {5, 0, 1, 1, 3, 2}, true},
                                                            {4, 4, {}, true}}) {
      ProjectionCase op(3, 320, NormKind::kRms, random, routes, 640);
      op.Add(type, 50, random);
      EXPECT_LT(ProjectionError(op, op.Run(backend)), 0.012) << TypeName(type);
    }
  }
}

// Inputs that round without loss leave only the error of a codebook's 15 bits.
TEST_F(Definition, CodebooksLoseAlmostNothing) {
  for (const TensorType type : MixBlocks::kTypes) {
    ProjectionCase op(2, 256, NormKind::kNone, random, {30, 30});
    for (size_t i = 0; i < op.input.size(); ++i) {
      op.input[i] = static_cast<float>(i % 32 == 0 ? 127 : random.Int(-127, 127));
    }
    std::vector<std::byte>& weights = op.Add(type, 8, random).weights;
    weights.back() = std::byte{0x7f};
    weights[weights.size() - 2] = std::byte{0xff};
    EXPECT_LT(ProjectionError(op, op.Run(backend)), 3e-5) << TypeName(type);
  }
}

TEST_F(Definition, ActivationsAreCloseToFloat64) {
  for (int trial = 0; trial < 20000; ++trial) {
    const auto activation = Activation(trial % 6);
    const float limit = random.Uniform(1, 50);
    const float x = std::ldexp(random.Normal(), static_cast<int>(random.Int(-10, 9)));
    const double expected = Activated(activation, x, limit);
    const double slack = activation == Activation::kSoftcap ? limit : 1 + std::abs(expected);
    ASSERT_NEAR(Activate(activation, x, 0, limit), expected, 4e-7 * slack)
        << trial % 6 << " of " << x << ", limit " << limit;
  }
}

TEST_F(Definition, NormalizeIsCloseToFloat64) {
  const ProjectionCase rows(1, 700, NormKind::kRms, random);
  const std::vector<float> old = random.Normals(700);
  const Row expected = Normalized(rows.input.data(), 700, rows.norm);
  const OpResult result = RunNormalize(backend, {.combine = Combine::kAdd, .scale = 3}, rows, old);
  for (int i = 0; i < 700; ++i) EXPECT_NEAR(result.values[i], 3 * (old[i] + expected[i]), 2e-5);
}

TEST_F(Definition, ARingAndASharedCacheChangeNothing) {
  AttentionCase op({.tokens = 700, .heads = 2, .window = 50, .rope_dimensions = 64}, random);
  const OpResult expected = op.Run(backend, {700});
  op.shape.ring = true;
  for (int token = 0; token < 700; ++token) {
    op.later_queries.insert(op.later_queries.end(), HeadOf(op, token, 0), HeadOf(op, token, 2));
  }
  EXPECT_TRUE(SameBits(op.Run(backend, {1, 79}), expected));
}

TEST_F(Definition, AttentionIsCloseToFloat64) {
  for (const AttentionShape& shape : std::vector<AttentionShape>{
           {.tokens = 1200, .heads = 2, .rope_dimensions = 64, .rope_adjacent = true},
           {.tokens = 1200, .rope_dimensions = 64, .head_norms = true, .fine_values = true},
           {.tokens = 400, .heads = 4, .kv_heads = 2, .head_size = 80, .window = 5},
           {.tokens = 400, .window = 130, .rope_dimensions = 16, .fine_values = true},
           {.tokens = 150,
           .head_size = 512,
           .head_norms = true,
           .fine_values = true,
           .value_norms = true}}) {
    const AttentionCase op(shape, random);
    EXPECT_LT(AttentionError(op, op.Run(backend, {500})), shape.fine_values ? 3e-3 : 8e-3);
  }
}

TEST_F(Definition, LookupCopiesAndAddsRows) {
  const std::vector<float> rows = {1, 2, 10, 20, 100, 200};
  const Matrix table = {TensorType::kF32, 3, 2, std::as_bytes(std::span(rows)).data()};
  EXPECT_EQ(RunLookups(backend, table, false, {2, 0}, 1).values,
            (std::vector<float>{100, 200, 1, 2, -1, -1, 110, 220, 101, 202, -1, -1}));
  EXPECT_EQ(RunLookups(backend, table, false, {1}, 0, 2).values,
            (std::vector<float>{20, 40, -1, -1, 22, 44, -1, -1}));
}

TEST_F(Definition, ArgmaxTakesTheLowestIndex) {
  EXPECT_EQ(RunArgmax(backend, {1, 5, 5, -1, -0.0F, 0}, 2).values, (std::vector<float>{1, 1, -1}));
}

}  // namespace
}  // namespace assay
