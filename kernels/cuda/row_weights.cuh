// Attention over cached rows takes two kernels. The first makes each tile's integer weights, and
// the second multiplies them by the same rows as values. Rows are the 16-row operand of the tensor
// cores, gathered straight from global memory, and heads are the columns.
#pragma once

#include "kernels/arithmetic/latent.h"
#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

// Up to this many tokens, each tile has blocks of its own.
constexpr int kMaxFewRowTokens = 16;

// Of eight heads and one tile.
struct RowWeights {
  uint4 limbs[2][kTileKeys / 64][kWarpLanes];  // [limb][64 rows][head, then 16 rows]
  float4 scales[8];                            // A SoftmaxScale.
};

struct RowArguments {
  AttendRowsOp op;
  int first_token, tokens;  // Of this launch.
  int max_tiles;
  RowWeights* weights;  // [tokens][max_tiles][octets]

  ASSAY_PORTABLE int octets() const { return DivideUp(op.heads, 8); }
  ASSAY_DEVICE RowWeights* WeightsOf(int token, int tile) const {
    return weights + (int64_t{token - first_token} * max_tiles + tile) * octets();
  }
};

void LaunchWeighRows(Queue& queue, const RowArguments& arguments);

}  // namespace assay::cuda
