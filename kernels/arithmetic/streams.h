// The float steps of hyper-connections.
//
// The squares of a token's streams, and their products with each row of weights, are row sums
// (norm.h) whose spans are cut within each stream and added stream by stream.
#pragma once

#include "kernels/latent_ops.h"
#include "kernels/math/narrow.h"

namespace assay {

// One channel of a new stream, from that of the update and of each `old` stream. `gain(0)` is the
// update's, and the streams' follow. The fixed bound lets a GPU keep them all in registers.
template <int kMost, typename Gain, typename Old>
ASSAY_PORTABLE float UpdatedStream(int count, float update, Gain gain, Old old) {
  float sum = gain(0) * update;
  for (int i = 0; i < kMost; ++i) {
    if (i < count) sum = fmaf(gain(1 + i), old(i), sum);
  }
  return sum;
}

ASSAY_PORTABLE float InverseStreamDeviation(const MixStreamsOp& op, float squares) {
  return 1 / sqrtf(squares / static_cast<float>(op.count * op.width) + op.norm_epsilon);
}

// The rows of the weights serve the input's gains, the update's, and then the streams'.
ASSAY_PORTABLE float MixLogit(const MixStreamsOp& op, int row, float dot, float inverse_deviation) {
  const float scale = row < op.count       ? op.scales[0]
                      : row < 2 * op.count ? op.scales[1]
                                           : op.scales[2];
  return fmaf(dot * inverse_deviation, scale, op.base[row]);
}

ASSAY_PORTABLE float InputGain(float logit, float epsilon) { return Sigmoid(logit) + epsilon; }

ASSAY_PORTABLE float UpdateGain(float logit) { return 2 * Sigmoid(logit); }

// Turns one source stream's logits into its row of the matrix that Sinkhorn's rounds balance.
ASSAY_PORTABLE void SoftmaxOfGains(int count, float epsilon, float* row) {
  float top = row[0];
  for (int j = 1; j < count; ++j) top = Larger(row[j], top);
  float total = 0;
  for (int j = 0; j < count; ++j) total += row[j] = Exp(row[j] - top);
  for (int j = 0; j < count; ++j) row[j] = row[j] / total + epsilon;
}

// The rounds leave that matrix as it is, and keep a factor for each row and column, from 1. `sum`
// is a chain of fma over a row's entries times the columns' factors, or the other way round.
ASSAY_PORTABLE float Balanced(float factor, float sum, float epsilon) {
  return factor / fmaf(factor, sum, epsilon);
}

ASSAY_PORTABLE float StreamGain(float entry, float row_factor, float column_factor) {
  return entry * row_factor * column_factor;
}

}  // namespace assay
