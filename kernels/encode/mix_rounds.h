// Improves a pair of codebooks on a sample, by turns of encoding it and of moving each value to the
// least-squares fit of the weights that took it.
#pragma once

#include <span>

#include "kernels/encode/job.h"

namespace assay {

struct MixSample {
  TensorType target;
  Search search;
  bool (*encode)(const EncodeJob& job);
  std::span<const float> weights;  // Whole blocks, in the unit of the values.
  const float* importances;        // As in an EncodeJob with one row.
};

struct MixTrial {
  MixValues values;
  double error = 0;  // On the sample, a round ago.
};

// The values stay strictly ascending as bfloat16, and the largest magnitude within half an octave
// of one.
MixTrial RefineMix(const MixSample& sample, const MixValues& start, int rounds);

}  // namespace assay
