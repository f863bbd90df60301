// Sinkhorn's rounds, which make the gains of hyper-connections.
#pragma once

#include "kernels/arithmetic/streams.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// Called by a whole warp, with the logits in shared memory. Lane i has the factors of row i and
// column i.
template <int kMost>
ASSAY_DEVICE void Balance(const BalanceOp& op, float* logits) {
  const int n = op.count, own = min(Lane(), n - 1);
  float* entries = logits + n;
  if (Lane() < n) {
    op.gains[own] = UpdateGain(logits[own]);
    SoftmaxOfGains(n, op.epsilon, entries + own * n);
  }
  __syncwarp();
  float row[kMost], column[kMost];  // Zeros past the end add nothing.
#pragma unroll
  for (int j = 0; j < kMost; ++j) {
    row[j] = j < n ? entries[own * n + j] : 0;
    column[j] = j < n ? entries[j * n + own] : 0;
  }
  const auto balanced = [&](float factor, const float(&line)[kMost], float others) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < kMost; ++j) sum = fmaf(line[j], __shfl_sync(kAllLanes, others, j), sum);
    return Balanced(factor, sum, op.epsilon);
  };
  float row_factor = 1, column_factor = 1;
  for (int round = 0; round < op.rounds; ++round) {
    if (round > 0) row_factor = balanced(row_factor, row, column_factor);
    column_factor = balanced(column_factor, column, row_factor);
  }
#pragma unroll
  for (int j = 0; j < kMost; ++j) {
    const float gain = StreamGain(row[j], row_factor, __shfl_sync(kAllLanes, column_factor, j));
    if (Lane() < n && j < n) op.gains[(1 + own) * n + j] = gain;
  }
}

}  // namespace assay::cuda
