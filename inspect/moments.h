// Sums over values, in float64 and in an order that no CPU changes.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace assay {

// All but `non_finite` are over the finite values.
struct Moments {
  // May reorder the values.
  void Add(std::span<float> values);
  void Add(const Moments& other);

  double mean() const { return sum / static_cast<double>(count); }
  double rms() const { return std::sqrt(squares / static_cast<double>(count)); }
  double deviation() const;

  int64_t count = 0;
  int64_t zeros = 0;
  int64_t non_finite = 0;
  float min = INFINITY;
  float max = -INFINITY;
  double sum = 0;
  double squares = 0;
};

// How far values lie from their reference. A pair with a NaN or an infinity is only counted.
struct ErrorSums {
  // May change the values.
  void Add(std::span<float> reference, std::span<float> values);
  void Add(const ErrorSums& other);

  // The error's norm over the reference's: infinite if only the reference is zero.
  double relative() const {
    return error_squares == 0 ? 0 : std::sqrt(error_squares / reference_squares);
  }

  int64_t non_finite = 0;
  double max_error = 0;
  double error_squares = 0;
  double reference_squares = 0;
};

}  // namespace assay
