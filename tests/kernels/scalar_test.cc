// Equal bits could be equally wrong, so the definition is held against plain float64 formulas.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/blocks/block_types.h"
#include "kernels/decode.h"
#include "kernels/scalar/scalar_backend.h"
#include "tests/kernels/op_cases.h"

namespace assay {
namespace {

using Row = std::vector<double>;

class ErrorMeter {
 public:
  void Add(double actual, double expected) {
    error_ += (actual - expected) * (actual - expected);
    signal_ += expected * expected;
  }
  double relative() const { return std::sqrt(error_ / signal_); }

 private:
  double error_ = 0, signal_ = 0;
};

Row Normalized(const float* values, int size, const HostNorm& norm) {
  Row row(values, values + size);
  if (norm.weight.empty()) return row;
  double mean = 0;
  double variance = 0;
  for (const double x : row) mean += norm.bias.empty() ? 0 : x / size;
  for (const double x : row) variance += (x - mean) * (x - mean) / size;
  for (int i = 0; i < size; ++i) {
    row[i] = (row[i] - mean) / std::sqrt(variance + HostNorm::kEpsilon) * norm.weight[i] +
             (norm.bias.empty() ? 0 : norm.bias[i]);
  }
  return row;
}

double Activated(Activation activation, double x) {
  if (activation == Activation::kSilu) return x / (1 + std::exp(-x));
  if (activation == Activation::kNone) return x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double ProjectionError(const ProjectionCase& op, const OpResult& result) {
  const HostProjection& p = op.projections.front();
  std::vector<float> weights(static_cast<size_t>(p.rows) * op.columns);
  Decode(p.type, p.weights.data(), weights);
  ErrorMeter meter;
  for (size_t token = 0; token < static_cast<size_t>(op.tokens); ++token) {
    const Row x = Normalized(&op.input[token * op.columns], op.columns, op.norm);
    for (int row = 0; row < p.rows; ++row) {
      double sum = p.bias.empty() ? 0 : p.bias[row];
      for (int i = 0; i < op.columns; ++i) sum += weights[row * op.columns + i] * x[i];
      meter.Add(result.values[token * op.out_stride() + row], Activated(p.activation, sum));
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
        const float* value = HeadOf(op, key, key_head + shape.kv_heads);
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

class Definition : public testing::Test {
 protected:
  ThreadPool pool{0};
  scalar::ScalarBackend backend{pool};
  Random random{2};
};

TEST_F(Definition, ProjectionsAreCloseToFloat64) {
  for (const TensorType type : WeightBlocks::kTypes) {
    const Form form = FormOf(type);
    const double bound = std::array{1e-6, 0.012, 0.025}[static_cast<int>(form.family)];
    for (const int variant : {0, 1, 2}) {
      ProjectionCase op(4, RoundUp(777, form.block_size), NormKind(variant), random);
      op.Add(type, 200, random).activation = Activation(variant);
      EXPECT_LT(ProjectionError(op, op.Run(backend)), bound) << TypeName(type) << ", " << variant;
    }
  }
}

TEST_F(Definition, AttentionIsCloseToFloat64) {
  for (const AttentionShape& shape : std::vector<AttentionShape>{
           {.tokens = 1200, .heads = 2, .rope_dimensions = 64, .rope_adjacent = true},
           {.tokens = 1200, .rope_dimensions = 64, .head_norms = true, .fine_values = true},
           {.tokens = 400, .heads = 4, .kv_heads = 2, .head_size = 80, .window = 5},
           {.tokens = 400, .window = 130, .rope_dimensions = 16, .fine_values = true}}) {
    const AttentionCase op(shape, random);
    EXPECT_LT(AttentionError(op, op.Run(backend, {500})), shape.fine_values ? 3e-3 : 8e-3);
  }
}

TEST_F(Definition, LookupCopiesAndAddsRows) {
  const std::vector<float> rows = {1, 2, 10, 20, 100, 200};
  const Matrix table = {TensorType::kF32, 3, 2, std::as_bytes(std::span(rows)).data()};
  EXPECT_EQ(RunLookups(backend, table, false, {2, 0}, 1).values,
            (std::vector<float>{100, 200, 1, 2, -1, -1, 110, 220, 101, 202, -1, -1}));
}

TEST_F(Definition, ArgmaxTakesTheLowestIndex) {
  EXPECT_EQ(RunArgmax(backend, {1, 5, 5, -1, -0.0F, 0}, 2).values, (std::vector<float>{1, 1, -1}));
}

}  // namespace
}  // namespace assay
