#include "inspect/moments.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace assay {
namespace {

// The compilers' own vectors, of a width that every CPU has. Loops over plain arrays do not
// vectorize here, because a float's minimum and sum depend on their order.
using Floats = float __attribute__((vector_size(16)));
using Counts = int32_t __attribute__((vector_size(16)));
using Doubles = double __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;

Floats Load(const float* values) {
  Floats lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

// A last, short vector, padded with `filler`.
Floats LoadRest(std::span<const float> values, float filler) {
  std::array<float, kLanes> lanes = {filler, filler, filler, filler};
  std::ranges::copy(values.last(values.size() % kLanes), lanes.begin());
  return Load(lanes.data());
}

std::array<Doubles, 2> Widen(Floats lanes) {
  using Wide = double __attribute__((vector_size(32)));
  const Wide wide = __builtin_convertvector(lanes, Wide);
  return {Doubles{wide[0], wide[1]}, Doubles{wide[2], wide[3]}};
}

double Total(const std::array<Doubles, 2>& sums) {
  return (sums[0][0] + sums[0][1]) + (sums[1][0] + sums[1][1]);
}

Moments MomentsOf(std::span<const float> values) {
  if (values.empty()) return {};
  std::array<Doubles, 2> sums{};
  std::array<Doubles, 2> squares{};
  Floats low = LoadRest(values, values[0]);
  Floats high = low;
  Counts nonzero{};
  const auto add = [&](Floats lanes) {
    const std::array<Doubles, 2> wide = Widen(lanes);
    for (int half = 0; half < 2; ++half) {
      sums[half] += wide[half];
      squares[half] += wide[half] * wide[half];
    }
    nonzero -= lanes != 0;
  };
  for (size_t i = 0; i + kLanes <= values.size(); i += kLanes) {
    const Floats lanes = Load(&values[i]);
    add(lanes);
    low = low < lanes ? low : lanes;
    high = high > lanes ? high : lanes;
  }
  add(LoadRest(values, 0));
  return {.count = std::ssize(values),
          .zeros = std::ssize(values) - (nonzero[0] + nonzero[1] + nonzero[2] + nonzero[3]),
          .min = std::min({low[0], low[1], low[2], low[3]}),
          .max = std::max({high[0], high[1], high[2], high[3]}),
          .sum = Total(sums),
          .squares = Total(squares)};
}

ErrorSums ErrorOf(std::span<const float> reference, std::span<const float> values) {
  std::array<Doubles, 2> errors{};
  std::array<Doubles, 2> squares{};
  std::array<Doubles, 2> peaks{};
  const auto add = [&](Floats reference_lanes, Floats lanes) {
    const std::array<Doubles, 2> exact = Widen(reference_lanes);
    const std::array<Doubles, 2> found = Widen(lanes);
    for (int half = 0; half < 2; ++half) {
      const Doubles error = found[half] - exact[half];
      const Doubles square = error * error;
      errors[half] += square;
      squares[half] += exact[half] * exact[half];
      peaks[half] = peaks[half] > square ? peaks[half] : square;
    }
  };
  for (size_t i = 0; i + kLanes <= values.size(); i += kLanes) {
    add(Load(&reference[i]), Load(&values[i]));
  }
  add(LoadRest(reference, 0), LoadRest(values, 0));
  return {.max_error = std::sqrt(std::max({peaks[0][0], peaks[0][1], peaks[1][0], peaks[1][1]})),
          .error_squares = Total(errors),
          .reference_squares = Total(squares)};
}

}  // namespace

void Moments::Add(std::span<float> values) {
  Moments added = MomentsOf(values);
  if (!std::isfinite(added.squares)) {
    const auto end = std::remove_if(values.begin(), values.end(),
                                    [](float value) { return !std::isfinite(value); });
    added = MomentsOf({values.begin(), end});
    added.non_finite = values.end() - end;
  }
  Add(added);
}

void Moments::Add(const Moments& other) {
  count += other.count;
  zeros += other.zeros;
  non_finite += other.non_finite;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  sum += other.sum;
  squares += other.squares;
}

double Moments::deviation() const {
  return std::sqrt(std::max(0.0, squares / static_cast<double>(count) - mean() * mean()));
}

void ErrorSums::Add(std::span<float> reference, std::span<float> values) {
  ErrorSums added = ErrorOf(reference, values);
  if (!std::isfinite(added.error_squares)) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(reference[i]) && std::isfinite(values[i])) continue;
      reference[i] = values[i] = 0;
      ++non_finite;
    }
    added = ErrorOf(reference, values);
  }
  Add(added);
}

void ErrorSums::Add(const ErrorSums& other) {
  non_finite += other.non_finite;
  max_error = std::max(max_error, other.max_error);
  error_squares += other.error_squares;
  reference_squares += other.reference_squares;
}

}  // namespace assay
