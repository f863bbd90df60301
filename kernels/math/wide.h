// Float64 functions for tables and constants, from IEEE operations alone: libm's results differ
// between machines. Each is good to a few units in the last place.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace assay::wide {

// For |x| below 700.
inline double Exp(double x) {
  constexpr double kLn2Rest = 2.3190468138462996e-17;
  const double whole = std::floor(x * std::numbers::log2e + 0.5);
  const double rest = std::fma(-whole, kLn2Rest, std::fma(-whole, std::numbers::ln2, x));
  double sum = 1;
  for (int n = 14; n > 0; --n) sum = 1 + sum * rest / n;
  return std::ldexp(sum, static_cast<int>(whole));
}

// For finite x above zero.
inline double Log(double x) {
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --exponent;
  }
  const double z = (mantissa - 1) / (mantissa + 1);
  double sum = 0;
  for (int n = 23; n > 0; n -= 2) sum = 1.0 / n + sum * (z * z);
  return exponent * std::numbers::ln2 + 2 * z * sum;
}

inline double Pow(double base, double exponent) { return Exp(exponent * Log(base)); }

struct SineAndCosine {
  double sin, cos;
};

// For |angle| below 2^40.
inline SineAndCosine SinCos(double angle) {
  constexpr double kHalfPi = std::numbers::pi / 2;
  constexpr double kHalfPiRest = 6.123233995736766e-17;
  const double quarters = std::floor(angle * (1 / kHalfPi) + 0.5);
  const double rest = std::fma(-quarters, kHalfPiRest, std::fma(-quarters, kHalfPi, angle));
  const double square = rest * rest;
  double sine = 1;
  double cosine = 1;
#pragma GCC unroll 8
  for (int n = 16; n > 0; n -= 2) {
    sine = 1 - sine * square * (1.0 / (n * (n + 1)));
    cosine = 1 - cosine * square * (1.0 / (n * (n - 1)));
  }
  sine *= rest;
  switch (static_cast<int64_t>(quarters) & 3) {
    case 0:
      return {sine, cosine};
    case 1:
      return {cosine, -sine};
    case 2:
      return {-sine, -cosine};
    default:
      return {-cosine, sine};
  }
}

}  // namespace assay::wide
