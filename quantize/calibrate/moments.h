// Second moments of a matrix's inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "quantize/calibrate/workplace.h"

namespace assay::calibrate {

// How the quantized layers before a matrix have moved it from the original model's course.
struct Drift {
  // Of its outputs, residual included, or else of its inputs: the original's less these.
  bool of_outputs = false;
  int width = 0;  // Zero if it is not measured.
};

struct Moments {
  int columns = 0;
  int64_t samples = 0;
  std::vector<float> squares;  // [columns][columns]: the sum of input * input
  Drift drift;
  std::vector<float> drifts;  // [columns][drift.width]: the sum of input * drift

  float& Square(int64_t column) { return squares[column * (columns + 1)]; }
  float Square(int64_t column) const { return squares[column * (columns + 1)]; }
};

// Rows in the back end's memory. See MultiplyOp.
struct Samples {
  MultiplyOp::Operand inputs, drifts;
  int count = 0;
  const int32_t* rows = nullptr;
  const float* gains = nullptr;
  const float* drift_gains = nullptr;
};

class MomentSum {
 public:
  static absl::StatusOr<MomentSum> Create(const Workplace& place, int columns, Drift drift);

  void Add(const Samples& samples);

  absl::StatusOr<Moments> Total() const;

 private:
  explicit MomentSum(const Workplace& place) : place_(&place) {}

  const Workplace* place_;
  Moments sizes_;
  Buffer squares_ = {nullptr, nullptr};
  Buffer drifts_ = {nullptr, nullptr};
};

}  // namespace assay::calibrate
