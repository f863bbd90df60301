// What tests share that hold the scalar definition against plain float64 formulas.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernels/cases/op_cases.h"
#include "kernels/scalar/scalar_backend.h"

namespace assay {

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

template <typename Number>
Row Normalized(const Number* values, int size, const HostNorm& norm) {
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

class Definition : public testing::Test {
 protected:
  ThreadPool pool{0};
  scalar::ScalarBackend backend{pool};
  Random random{2};
};

}  // namespace assay
