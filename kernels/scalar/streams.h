#pragma once

#include <cstdint>
#include <span>

#include "base/thread_pool.h"
#include "kernels/latent_ops.h"

namespace assay::scalar {

// From a token's row sums, writes its gains for the next update, and those of the streams in the
// input. `dots` is overwritten.
void MakeGains(const MixStreamsOp& op, int64_t token, float squares, std::span<float> dots,
               std::span<float> input_gains);

void MixStreams(const MixStreamsOp& op, ThreadPool& pool);

}  // namespace assay::scalar
