// What calibration asks of a back end, beyond a forward pass. See ops.h.
#pragma once

#include <cstdint>

namespace assay {

// A product of float matrices. Each output's sum is one chain of fma, from zero and in the order
// of the terms:
//
//   sum(m, n) = sum over k of (left[term(k)][m] * gain(k)) * right[term(k)][n]
struct MultiplyOp {
  enum class Into { kReplace, kAdd, kSubtract };

  struct Operand {
    const float* values = nullptr;
    int64_t term_stride = 0;
  };

  Operand left, right;
  int64_t left_row_stride = 1;  // Between m and m + 1.
  int rows = 0;
  int columns = 0;
  int depth = 0;
  const int32_t* terms = nullptr;  // [depth]. Without it, term(k) is k.
  const float* gains = nullptr;    // [depth]. Without it, each is 1.
  Into into = Into::kReplace;
  float* out = nullptr;  // Apart from the operands.
  int64_t out_stride = 0;
  bool upper = false;  // Outputs with n < m are not needed, and become anything.

  constexpr int64_t Term(int k) const { return terms != nullptr ? terms[k] : k; }

  constexpr float Left(int k, int m) const {
    const float value = left.values[Term(k) * left.term_stride + m * left_row_stride];
    return gains != nullptr ? value * gains[k] : value;
  }

  constexpr float Right(int k, int n) const {
    return right.values[Term(k) * right.term_stride + n];
  }

  constexpr void Finish(int m, int n, float sum) const {
    float& result = out[m * out_stride + n];
    result = into == Into::kReplace ? sum : into == Into::kAdd ? result + sum : result - sum;
  }
};

}  // namespace assay
