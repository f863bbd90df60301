#include "quantize/calibrate/metric.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace assay::calibrate {
namespace {

using Square = std::vector<float>;  // [kPanelColumns][kPanelColumns]

// Sorts the runs of `run` columns within each `span` of them, by their mean square.
void SortRuns(const Moments& moments, int run, int span, std::vector<int32_t>& order) {
  const std::vector<int32_t> before = order;
  std::vector<std::pair<double, int>> runs(span / run);
  for (int first = 0; first < moments.columns; first += span) {
    for (int i = 0; i < std::ssize(runs); ++i) {
      runs[i] = {0, first + i * run};
      for (int j = 0; j < run; ++j) runs[i].first += moments.Square(before[runs[i].second + j]);
    }
    std::ranges::sort(runs);
    for (int i = 0; i < std::ssize(runs); ++i)
      std::copy_n(&before[runs[i].second], run, &order[first + i * run]);
  }
}

// Few samples make the moments follow chance. They are drawn towards their diagonal, and that
// towards its middle value, until with no samples every column counts alike. Some of that
// stays with any number of samples: without it, other kinds of text lose more than this one gains.
struct Damping {
  explicit Damping(const Moments& moments) {
    std::vector<float> squares(moments.columns);
    for (int column = 0; column < moments.columns; ++column)
      squares[column] = moments.Square(column);
    std::ranges::sort(squares);
    const float middle = std::max(squares[squares.size() / 2], squares.back() * 0x1p-24F);
    if (middle < 1e-30F) return;
    gain = 1 / middle;
    const float few = static_cast<float>(moments.columns) / static_cast<float>(moments.samples);
    own = 0.06F + few / 2;
    common = 0.12F + few / 2;
  }

  float Added(float square) const { return own * square + common; }

  float gain = 1;
  float own = 0;
  float common = 1;
};

// Rows `first` onwards of a matrix that has been reordered both ways.
void Reorder(const Workplace& place, const Metric& metric, const std::vector<float>& matrix,
             int first, std::vector<float>& out) {
  const int64_t size = metric.size();
  place.pool.ParallelFor(metric.Width(first), [&](int64_t row, int /*worker*/) {
    const float* from = &matrix[metric.order[first + row] * size];
    for (int64_t i = 0; i < size; ++i) out[row * size + i] = from[metric.order[i]] * metric.gain;
  });
}

// In place. A pivot cannot be below its damping, unless rounding has put it there.
void Factorize(Square& square, int width, const std::vector<float>& least_pivots) {
  for (int i = 0; i < width; ++i) {
    float* row = &square[i * kPanelColumns];
    row[i] = std::sqrt(std::max(row[i], least_pivots[i]));
    for (int j = i + 1; j < width; ++j) row[j] /= row[i];
    for (int k = i + 1; k < width; ++k) {
      const float share = row[k];
      for (int j = k; j < width; ++j) square[k * kPanelColumns + j] -= share * row[j];
    }
  }
}

Square Invert(const Square& factor, int width) {
  Square inverse(factor.size());
  for (int i = width - 1; i >= 0; --i) {
    float* row = &inverse[i * kPanelColumns];
    row[i] = 1;
    for (int k = i + 1; k < width; ++k) {
      const float share = factor[i * kPanelColumns + k];
      for (int j = k; j < width; ++j) row[j] -= share * inverse[k * kPanelColumns + j];
    }
    for (int j = i; j < width; ++j) row[j] /= factor[i * kPanelColumns + i];
  }
  return inverse;
}

class Factorizer {
 public:
  Factorizer(const Workplace& place, const Moments& moments, Metric& metric, float* work)
      : place_(place),
        moments_(moments),
        damping_(moments),
        metric_(metric),
        work_(work),
        rows_(size_t{kPanelColumns} * metric.size()) {
    metric.gain = damping_.gain;
  }

  // Makes a panel's rows of the factor from those above them.
  absl::Status AddPanel(int first) {
    const int64_t size = metric_.size();
    const int width = metric_.Width(first);
    PanelMetric& panel = metric_.panels[first / kPanelColumns];
    Reorder(place_, metric_, moments_.squares, first, rows_);
    std::vector<float> added(width);
    for (int i = 0; i < width; ++i) {
      float* row = &rows_[i * size + first];
      added[i] = damping_.Added(row[i]);
      row[i] += added[i];
      std::copy_n(row, width, panel.moments[i]);
    }
    place_.Write(work_, rows_, width * size);
    const MultiplyOp::Operand above = {metric_.Factor(0, first), size};
    MultiplyOp op = {.left = above,
                     .right = above,
                     .rows = width,
                     .columns = metric_.size() - first,
                     .depth = first,
                     .into = MultiplyOp::Into::kSubtract,
                     .out = work_ + first,
                     .out_stride = size};
    place_.backend.Multiply(op);

    ASSAY_ASSIGN_OR_RETURN(const auto left, place_.Read(work_, width * size));
    Square square(size_t{kPanelColumns} * kPanelColumns);
    for (int i = 0; i < width; ++i)
      std::copy_n(&left[i * size + first], width, &square[i * kPanelColumns]);
    for (int i = 0; i < width; ++i)
      panel.own_squares[i] = std::max(square[i * kPanelColumns + i], added[i]);
    Factorize(square, width, added);
    const Square inverse = Invert(square, width);
    for (int i = 0; i < width; ++i) {
      const float pivot = square[i * kPanelColumns + i];
      panel.importances[i] = pivot * pivot;
      for (int j = 0; j < i; ++j) panel.feedback[i][j] = inverse[j * kPanelColumns + i] * pivot;
    }
    place_.Write(metric_.inverses + int64_t{first} * kPanelColumns, inverse, width * kPanelColumns);
    op.left = {metric_.Inverse(first), kPanelColumns};
    op.right = {work_ + first, size};
    op.depth = width;
    op.into = MultiplyOp::Into::kReplace;
    op.out = metric_.factor + first * size + first;
    place_.backend.Multiply(op);

    if (metric_.drifts != nullptr) {
      Reorder(place_, metric_, moments_.drifts, first, rows_);
      place_.Write(metric_.drifts + first * size, rows_, width * size);
    }
    return absl::OkStatus();
  }

 private:
  const Workplace& place_;
  const Moments& moments_;
  Damping damping_;
  Metric& metric_;
  float* work_;  // [kPanelColumns][size], like the rows.
  std::vector<float> rows_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metric>> Metric::Create(const Workplace& place,
                                                       const Moments& moments, Layout layout) {
  const int size = moments.columns;
  auto metric = std::make_unique<Metric>(Metric{Arena(place.backend)});
  std::vector<int32_t>& order = metric->order;
  order.resize(size);
  std::iota(order.begin(), order.end(), 0);
  SortRuns(moments, 1, layout.group_size, order);
  SortRuns(moments, layout.group_size, layout.block_size, order);
  SortRuns(moments, layout.block_size, size, order);
  metric->places.resize(size);
  for (int i = 0; i < size; ++i) metric->places[order[i]] = i;

  const size_t area = size_t{1} * size * size;
  metric->panels.resize(DivideUp(size, kPanelColumns));
  metric->factor = metric->arena.Allocate<float>(area);
  metric->inverses = metric->arena.Allocate<float>(size_t{kPanelColumns} * size);
  if (moments.drift.width > 0 && !moments.drift.of_outputs)
    metric->drifts = metric->arena.Allocate<float>(area);
  Factorizer factorizer(place, moments, *metric,
                        metric->arena.Allocate<float>(size_t{kPanelColumns} * size));
  ASSAY_RETURN_IF_ERROR(metric->arena.status());
  for (int first = 0; first < size; first += kPanelColumns)
    ASSAY_RETURN_IF_ERROR(factorizer.AddPanel(first));
  return metric;
}

}  // namespace assay::calibrate
