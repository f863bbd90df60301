// Rounds the input of a product for many tokens, as [slots / 64][spans] pieces.
#pragma once

#include <algorithm>

#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/rows.cuh"

namespace assay::cuda {

struct RoundArguments {
  ProjectionInput input;
  Grouping grouping;
  int copies;  // Slots that share a row of the input.
  std::byte* pieces;
};

// A block takes a row of the input. Piece::Store(token, rounded run) is called by a whole warp.
template <typename Piece>
__global__ void RoundKernel(const __grid_constant__ RoundArguments arguments) {
  LetNextKernelStart();
  AwaitEarlierKernels();
  const ProjectionInput& input = arguments.input;
  const int first = blockIdx.x * arguments.copies, spans = DivideUp(input.columns, kSpan);
  bool is_used = false;
  for (int row = first; row < first + arguments.copies && !is_used; ++row)
    is_used = arguments.grouping.SlotOf(row) >= 0;
  if (!is_used) return;
  ForEachSpan<true>(input, input.Row(first), DynamicShared(), [&](int span, const Run& run) {
    const RoundedRun rounded = RoundRun<Piece::kGroupSize>(run, input.fault);
#pragma unroll 1
    for (int row = first; row < first + arguments.copies; ++row) {
      const int slot = arguments.grouping.SlotOf(row);
      if (slot < 0) continue;
      Piece& piece =
          reinterpret_cast<Piece*>(arguments.pieces)[int64_t{slot / kPieceTokens} * spans + span];
      piece.Store(slot % kPieceTokens, rounded);
    }
  });
}

template <typename Piece>
const std::byte* LaunchRound(Queue& queue, const ProjectionInput& input, const Grouping& grouping) {
  const int spans = DivideUp(input.columns, kSpan);
  const int copies = input.routes.slots > 0 && !input.routes.own_inputs ? input.routes.slots : 1;
  std::byte* pieces = queue.Scratch(sizeof(Piece) * spans * (grouping.slots / kPieceTokens));
  // Two spans to a warp keep enough loads in flight, but a norm would have to load them again.
  const int warps = std::min(input.norm.weight != nullptr ? spans : DivideUp(spans, 2), 16);
  queue.Launch(RoundKernel<Piece>, grouping.rows / copies, warps * kWarpLanes,
               SpanSumBytes(input.columns), {input, grouping, copies, pieces});
  return pieces;
}

}  // namespace assay::cuda
