// The float steps of a matrix product. A row is cut into spans; each span gives one term, and the
// terms are added in index order, from zero. Zeros may pad the last span: they change nothing.
#pragma once

#include <cstdint>

#include "kernels/math/narrow.h"
#include "kernels/ops.h"

namespace assay {

constexpr int kSpan = 256;

// Float weights: a quarter is a chain of fma from zero, and the term is the sum of its quarters
// in index order.
constexpr int kQuarter = kSpan / 4;

// Small blocks: the term starts at zero and takes the weights of each d in index order. `dot` is
// the exact sum of (level - zero) * activation.
ASSAY_PORTABLE float AddSmallBlock(float term, float d, int32_t dot, float step) {
  return fmaf(d, static_cast<float>(dot) * step, term);
}

// Follows AddSmallBlock() in a type with mins. `sum` is the exact sum of the activations.
ASSAY_PORTABLE float AddSmallBlockMin(float term, float min, int32_t sum, float step) {
  return AddSmallBlock(term, min, sum, step);
}

// Super-blocks: `dot` is the exact sum of scale * (level - zero) * activation, and `min_dot` that
// of min * activation.
template <bool kHasMin>
ASSAY_PORTABLE float SuperBlockTerm(float d, int32_t dot, [[maybe_unused]] float dmin,
                                    [[maybe_unused]] int32_t min_dot) {
  const float scaled = d * static_cast<float>(dot);
  if constexpr (kHasMin) return fmaf(-dmin, static_cast<float>(min_dot), scaled);
  return scaled;
}

// `step` is that of the span's activations for super-blocks, and 1 otherwise.
ASSAY_PORTABLE float AddTerm(float sum, float term, float step) { return fmaf(step, term, sum); }

// x * sigmoid(-exponent / log2(e))
ASSAY_PORTABLE float Gated(float x, float exponent) { return x / (1 + Exp2(exponent)); }

ASSAY_PORTABLE float Silu(float x) { return Gated(x, x * -kLog2E); }

// The tanh form. The constants are -2 log2(e) sqrt(2 / pi), and that times 0.044715.
ASSAY_PORTABLE float Gelu(float x) { return Gated(x, x * fmaf(x * x, -0.10294324F, -2.3022082F)); }

// limit * tanh(x / limit), but NaN if x is not finite.
ASSAY_PORTABLE float Softcap(float x, float limit) {
  return fmaf(x, 0.0F, limit) * (1 - 2 / (1 + Exp2(x * (2 * kLog2E / limit))));
}

// A missing bias is zero. A clamp lets NaN through.
ASSAY_PORTABLE float Activate(Activation activation, float sum, float bias, float limit) {
  const float x = sum + bias;
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kGelu) return Gelu(x);
  if (activation == Activation::kSoftcap) return Softcap(x, limit);
  if (activation == Activation::kClamp) return x > limit ? limit : x < -limit ? -limit : x;
  return Silu(activation == Activation::kClampedSilu && x > limit ? limit : x);
}

ASSAY_PORTABLE float Combined(Combine combine, float old, float value) {
  if (combine == Combine::kAdd) return old + value;
  return combine == Combine::kMultiply ? old * value : value;
}

}  // namespace assay
