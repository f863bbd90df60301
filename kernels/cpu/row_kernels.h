// The single-threaded steps of the operations that take a token at a time, compiled for each
// instruction set.
#pragma once

#include <cstddef>

#include "kernels/arithmetic/product.h"
#include "kernels/cpu/range.h"
#include "kernels/expert_ops.h"
#include "kernels/latent_ops.h"

namespace assay::cpu {

// The tokens that share a pass over the weights of MixStreams().
constexpr int kStreamTokens = 16;

// What a token's spans add to its row sums: [stream][span][each row of weights, then the squares].
inline size_t StreamTerms(const MixStreamsOp& op) {
  return size_t{1} * op.count * DivideUp(op.width, kSpan) * (op.mixes() + 1);
}

struct RowKernels {
  void (*normalize)(const NormalizeOp& op, int token);
  void (*argmax)(const ArgmaxOp& op, int token);
  void (*route)(const RouteOp& op, int token);
  void (*sum_routes)(const SumRoutesOp& op, int token);
  // MixStreams() in two steps. `terms` starts with those of the first token given.
  void (*update_streams)(const MixStreamsOp& op, Range tokens, int span, float* terms);
  void (*mix_input)(const MixStreamsOp& op, int token, const float* terms);
};

}  // namespace assay::cpu
