// The definition of routing and of hyper-connections, against plain float64 formulas.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cases/expert_cases.h"
#include "kernels/cases/latent_cases.h"
#include "tests/kernels/formulas.h"

namespace assay {
namespace {

double Sum(const Row& row) { return std::reduce(row.begin(), row.end()); }

Row Softmax(Row row) {
  for (double& x : row) x = std::exp(x);
  const double total = Sum(row);
  for (double& x : row) x /= total;
  return row;
}

Row ExpertScores(const RouteCase& route, int token) {
  const auto first = route.logits.begin() + token * route.op.experts;
  Row scores(first, first + route.op.experts);
  if (route.op.scoring == Scoring::kSoftmax) return Softmax(scores);
  for (double& x : scores) x = std::sqrt(std::log1p(std::exp(x)));
  return scores;
}

std::vector<int> ChosenExperts(const RouteCase& route, int token, const Row& scores) {
  const int slots = route.op.slots;
  if (!route.table.empty()) {
    const auto first = route.table.begin() + route.token_ids[token] * slots;
    return {first, first + slots};
  }
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](int e) { return -(scores[e] + (route.bias.empty() ? 0 : route.bias[e])); });
  order.resize(slots);
  return order;
}

TEST_F(Definition, RoutesAreThoseOfFloat64) {
  constexpr int kTokens = 12;
  constexpr int kSlots = 6;
  for (int way = 0; way < 16; ++way) {
    const auto scoring = Scoring(way & 1);
    RouteCase route({nullptr, kTokens, 300, kSlots, scoring}, random);
    route.op.normalized = (way & 2) != 0;
    route.op.scale = 1.5;
    if (scoring == Scoring::kSqrtSoftplus) route.bias = random.Normals(300, 0.5);
    if ((way & 4) != 0) route.AddTable(random);
    if ((way & 8) != 0) {
      for (float& x : route.logits) x = std::round(x);
    }
    const OpResult result = route.Run(backend);
    for (int token = 0; token < kTokens; ++token) {
      const Row scores = ExpertScores(route, token);
      const std::vector<int> chosen = ChosenExperts(route, token, scores);
      double total = 0;
      for (const int e : chosen) total += scores[e];
      for (int slot = 0; slot < kSlots; ++slot) {
        const double weight = 1.5 * scores[chosen[slot]] / (route.op.normalized ? total : 1);
        ASSERT_EQ(result.values[token * kSlots + slot], chosen[slot]) << "way " << way;
        ASSERT_NEAR(result.values[(kTokens + 1 + token) * kSlots + slot], weight,
                    1e-5 * weight + 1e-12)
            << "way " << way;
      }
    }
  }
}

TEST_F(Definition, SumsOfRoutesAreCloseToFloat64) {
  for (const bool with_rows : {false, true}) {
    const SumRoutesCase sum({.tokens = 3, .slots = 4, .columns = 10}, with_rows, random);
    Row expected(sum.old_output.begin(), sum.old_output.end());
    for (int route = 0; route < 12; ++route) {
      const int row = with_rows ? sum.rows[route] : route;
      for (int i = 0; i < 10; ++i) {
        expected[route / 4 * 10 + i] += double{sum.weights[route]} * sum.results[row * 10 + i];
      }
    }
    const OpResult result = sum.Run(backend);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(result.values[i], expected[i], 2e-6);
  }
}

// One token's streams, taken through the calls of a StreamsCase.
class Streams {
 public:
  Streams(const StreamsCase& model, int token)
      : model_(model), op_(model.op), token_(token), n_(op_.count), streams_(n_ * op_.width) {}

  // Returns the next block's input.
  Row Mix(int call) {
    Update(call);
    const Row logits = Logits(call);
    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    Row input(op_.width);
    for (int i = 0; i < n_ * op_.width; ++i) {
      input[i % op_.width] += (sigmoid(logits[i / op_.width]) + op_.epsilon) * streams_[i];
    }
    post_.clear();
    matrix_.clear();
    for (int i = 0; call + 1 < StreamsCase::kCalls && i < n_; ++i) {
      post_.push_back(2 * sigmoid(logits[n_ + i]));
      const auto first = logits.begin() + (2 + i) * n_;
      matrix_.push_back(Softmax({first, first + n_}));
      for (double& x : matrix_.back()) x += op_.epsilon;
    }
    for (int round = 0; round < op_.sinkhorn_rounds && !matrix_.empty(); ++round) {
      if (round > 0) DivideRows();
      DivideColumns();
    }
    return input;
  }

 private:
  void Update(int call) {
    const Row old = streams_;
    for (int at = 0; at < n_ * op_.width; ++at) {
      const int j = at / op_.width;
      const int c = at % op_.width;
      streams_[at] = model_.updates[call][token_ * op_.width + c] * (call == 0 ? 1 : post_[j]);
      for (int i = 0; call > 0 && i < n_; ++i)
        streams_[at] += matrix_[i][j] * old[i * op_.width + c];
    }
  }

  Row Logits(int call) const {
    const double squares =
        std::inner_product(streams_.begin(), streams_.end(), streams_.begin(), 0.0);
    const double deviation = std::sqrt(squares / (n_ * op_.width) + op_.norm_epsilon);
    Row logits;
    for (int row = 0; row < std::ssize(model_.bases[call]); ++row) {
      const float* weights = &model_.weights[call][row * streams_.size()];
      const double dot = std::inner_product(streams_.begin(), streams_.end(), weights, 0.0);
      logits.push_back(op_.scales[std::min(row / n_, 2)] * dot / deviation +
                       model_.bases[call][row]);
    }
    return logits;
  }

  void DivideRows() {
    for (Row& row : matrix_) {
      const double total = Sum(row) + op_.epsilon;
      for (double& x : row) x /= total;
    }
  }

  void DivideColumns() {
    for (int j = 0; j < n_; ++j) {
      double total = op_.epsilon;
      for (const Row& row : matrix_) total += row[j];
      for (Row& row : matrix_) row[j] /= total;
    }
  }

  const StreamsCase& model_;
  const MixStreamsOp& op_;
  int token_;
  int n_;
  Row streams_, post_;
  std::vector<Row> matrix_;  // [source][target]
};

TEST_F(Definition, StreamsAreCloseToFloat64) {
  constexpr int kTokens = 5;
  constexpr int kWidth = 300;
  for (int trial = 0; trial < 3 * kMaxStreams; ++trial) {
    StreamsCase model(kTokens, trial % kMaxStreams + 1, kWidth, random);
    // A large epsilon shows where it is added, and large logits make Sinkhorn's rounds matter.
    if (trial / kMaxStreams == 1) model.op.epsilon = 0.05F;
    if (trial / kMaxStreams == 2) model.op.scales[2] = 15;
    const OpResult result = model.Run(backend);
    const size_t per_call = result.values.size() / StreamsCase::kCalls;
    ErrorMeter meter;
    for (int token = 0; token < kTokens; ++token) {
      Streams streams(model, token);
      for (int call = 0; call < StreamsCase::kCalls; ++call) {
        const Row input = streams.Mix(call);
        for (int c = 0; c < kWidth; ++c) {
          meter.Add(result.values[call * per_call + token * kWidth + c], input[c]);
        }
      }
    }
    EXPECT_LT(meter.relative(), 5e-6) << "trial " << trial;
  }
}

}  // namespace
}  // namespace assay
