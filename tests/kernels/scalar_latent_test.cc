// The definition of DeepSeek V4's attention, against plain float64 formulas.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/cases/latent_cases.h"
#include "kernels/scalar/latent.h"
#include "tests/kernels/formulas.h"

namespace assay {
namespace {

// The magnitudes of a format, in the order of their codes.
Row MagnitudesOf(Simulation simulation) {
  if (simulation == Simulation::kHadamardFp4) return {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  Row e4m3;
  for (int code = 0; code < 0x7f; ++code) {
    e4m3.push_back(code < 8 ? std::ldexp(code, -9) : std::ldexp(8 + code % 8, code / 8 - 10));
  }
  return e4m3;
}

// A tie goes to the even code.
double Nearest(const Row& magnitudes, double x) {
  size_t best = 0;
  for (size_t code = 1; code < magnitudes.size(); ++code) {
    const double gain =
        std::abs(magnitudes[best] - std::abs(x)) - std::abs(magnitudes[code] - std::abs(x));
    if (gain > 0 || (gain == 0 && code % 2 == 0)) best = code;
  }
  return std::copysign(magnitudes[best], x);
}

Row Hadamard(const Row& row) {
  Row out(row.size());
  for (size_t i = 0; i < row.size(); ++i) {
    for (size_t j = 0; j < row.size(); ++j)
      out[i] += std::popcount(i & j) % 2 == 0 ? row[j] : -row[j];
    out[i] /= std::sqrt(row.size());
  }
  return out;
}

Row Simulated(Simulation simulation, int turned, Row row) {
  if (simulation == Simulation::kNone) return row;
  const bool fp8 = simulation == Simulation::kFp8;
  if (!fp8) row = Hadamard(row);
  const Row magnitudes = MagnitudesOf(simulation);
  const size_t end = row.size() - (fp8 ? turned : 0);
  const size_t size = fp8 ? 64 : 32;
  for (size_t first = 0; first < end; first += size) {
    const auto group = std::span(row).subspan(first, std::min(size, end - first));
    double peak = fp8 ? 1e-4 : 6 * 0x1p-126;
    for (const double x : group) peak = std::max(peak, std::abs(x));
    const double scale = std::exp2(std::ceil(std::log2(peak / magnitudes.back())));
    for (double& x : group) x = scale * Nearest(magnitudes, x / scale);
  }
  return row;
}

double Dot(const Row& a, const Row& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

class Layer {
 public:
  explicit Layer(const LatentCase& op) : op_(op), shape_(op.shape) {
    for (size_t w = 0; w < op.writers.size(); ++w) {
      const HostWriter& host = op.writers[w];
      const RowWriter& writer = host.writer;
      for (int j = 0; j < shape_.tokens / writer.ratio; ++j) {
        const Row row = Normalized(Pooled(host, j).data(), writer.rows.size, host.norm);
        rows_[w].push_back(
            Simulated(writer.simulation, shape_.rope_dimensions, Turned(row, j * writer.ratio)));
      }
    }
  }

  int RowsAt(int position) const { return shape_.ratio == 0 ? 0 : (position + 1) / shape_.ratio; }

  Row IndexScores(int position) const {
    Row scores(RowsAt(position));
    for (int head = 0; head < shape_.index_heads; ++head) {
      const int at = position * shape_.index_heads + head;
      const float* values = &op_.index_queries[at * shape_.index_size];
      const Row query = Simulated(op_.writers[LatentCase::kIndex].writer.simulation, 0,
                                  Turned({values, values + shape_.index_size}, position));
      for (size_t j = 0; j < scores.size(); ++j) {
        scores[j] +=
            op_.index_weights[at] * std::max(0.0, Dot(query, rows_[LatentCase::kIndex][j]));
      }
    }
    return scores;
  }

  Row Attend(int position, int head, const std::vector<int>& compressed) const {
    const float* values = &op_.queries[(position * shape_.heads + head) * shape_.size];
    const Row query = Turned({values, values + shape_.size}, position);
    const double deviation = std::sqrt(Dot(query, query) / shape_.size + LatentCase::kEpsilon);
    double mass = std::exp(op_.sinks[head]);
    Row sums(shape_.size);
    const auto add = [&](const Row& row) {
      const double weight = std::exp(op_.scale * Dot(query, row) / deviation);
      mass += weight;
      for (int i = 0; i < shape_.size; ++i) sums[i] += weight * row[i];
    };
    for (int p = std::max(0, position - shape_.window + 1); p <= position; ++p) {
      add(rows_[LatentCase::kRecent][p]);
    }
    for (const int j : compressed) add(rows_[LatentCase::kCompressed][j]);
    for (double& x : sums) x /= mass;
    return Turned(sums, position, -1);
  }

 private:
  Row Turned(Row row, int position, int direction = 1) const {
    const int pairs = shape_.rope_dimensions / 2;
    for (int k = 0; k < pairs; ++k) {
      const Rotation rotation = op_.rotations[position * pairs + k];
      const double sin = double{rotation.sin} * direction;
      double* pair = &row[row.size() - 2 * (pairs - k)];
      std::tie(pair[0], pair[1]) =
          std::pair(pair[0] * rotation.cos - pair[1] * sin, pair[0] * sin + pair[1] * rotation.cos);
    }
    return row;
  }

  static Row Pooled(const HostWriter& host, int j) {
    const int ratio = host.writer.ratio;
    const int size = host.writer.rows.size;
    if (ratio == 1) return {&host.inputs[j * size], &host.inputs[j * size] + size};
    const int width = host.writer.overlap ? 2 * size : size;
    Row sums(size), masses(size);
    const auto add = [&](int block, int first_channel) {
      for (int i = 0; i < ratio * size; ++i) {
        const int channel = first_channel + i % size;
        const float* value = &host.inputs[(block * ratio + i / size) * 2 * width + channel];
        const double weight =
            std::exp(double{value[width]} + host.gate_bias[i / size * width + channel]);
        masses[i % size] += weight;
        sums[i % size] += weight * *value;
      }
    };
    if (host.writer.overlap && j > 0) add(j - 1, 0);
    add(j, width - size);
    for (int i = 0; i < size; ++i) sums[i] /= masses[i];
    return sums;
  }

  const LatentCase& op_;
  const LatentShape& shape_;
  std::vector<Row> rows_[AppendRowsOp::kMaxWriters];
};

// Rounding may only swap rows whose scores are close.
void ExpectTheBest(const std::vector<int>& chosen, Row scores) {
  const double spread = std::ranges::max(scores) - std::ranges::min(scores);
  ASSERT_EQ(std::ranges::adjacent_find(chosen, std::greater_equal()), chosen.end());
  double worst = HUGE_VAL;
  for (const int row : chosen) worst = std::min(worst, std::exchange(scores.at(row), -HUGE_VAL));
  EXPECT_LE(std::ranges::max(scores), worst + 1e-3 * spread);
}

TEST_F(Definition, CachedRowsAreCloseToFloat64) {
  for (const bool simulates : {false, true}) {
    for (const LatentShape& plain : std::vector<LatentShape>{
             {.tokens = 160, .size = 512, .rope_dimensions = 64, .window = 130},
             {.tokens = 300, .heads = 2, .size = 96, .rope_dimensions = 16, .ratio = 128},
             {.tokens = 300, .heads = 3, .size = 24, .window = 2, .ratio = 2},
             {.tokens = 200,
             .heads = 3,
             .size = 128,
             .rope_dimensions = 32,
             .ratio = 4,
             .overlap = true,
             .index_heads = 11,
             .index_size = 64,
             .top_k = 9}}) {
      LatentShape shape = plain;
      shape.simulates = simulates;
      SCOPED_TRACE(testing::PrintToString(shape));
      const LatentCase op(shape, random);
      const OpResult result = op.Run(backend, {1, 37, 6});
      const float* choices = &result.values[(shape.tokens + 1) * shape.heads * shape.size];
      const Layer layer(op);
      ErrorMeter meter;
      for (int position = 0; position < shape.tokens; ++position, choices += shape.top_k) {
        std::vector<int> rows(layer.RowsAt(position));
        std::iota(rows.begin(), rows.end(), 0);
        if (shape.index_heads > 0 && std::ssize(rows) > shape.top_k) {
          rows.assign(choices, choices + shape.top_k);
          ExpectTheBest(rows, layer.IndexScores(position));
        }
        for (int head = 0; head < shape.heads; ++head) {
          const float* out = &result.values[(position * shape.heads + head) * shape.size];
          for (const double expected : layer.Attend(position, head, rows))
            meter.Add(*out++, expected);
        }
      }
      EXPECT_LT(meter.relative(), 3e-3);
    }
  }
}

TEST_F(Definition, TiesInTheIndexGoToTheLowestRow) {
  std::vector<int32_t> best(4);
  scalar::ListBest(std::vector<float>{-1, -0.0F, 3, 0, 0, 5, -0.0F}, best);
  EXPECT_EQ(best, (std::vector{1, 2, 3, 5}));
}

// Small whole numbers make the transform exact, and many fall on ties and on the largest code.
TEST_F(Definition, RoundTripsAreThoseOfTheFormats) {
  for (int trial = 0; trial < 2000; ++trial) {
    const bool fp8 = trial % 2 == 0;
    const Simulation simulation = fp8 ? Simulation::kFp8 : Simulation::kHadamardFp4;
    const int exponent =
        static_cast<int>(trial % 3 == 0 ? random.Int(-135, 40) : random.Int(-25, 0));
    const int64_t most = fp8 ? random.Int(440, 460) : random.Int(0, 4);
    std::vector<float> row(fp8 ? 150 : 64);
    for (float& x : row) {
      const int shift = fp8 ? static_cast<int>(random.Int(0, 1) * random.Int(0, 18)) : 0;
      x = std::ldexp(static_cast<float>(random.Int(-most, most)), exponent - shift);
    }
    const Row expected = Simulated(simulation, 8, {row.begin(), row.end()});
    scalar::Simulate(simulation, 8, row);
    ASSERT_EQ(Row(row.begin(), row.end()), expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace assay
