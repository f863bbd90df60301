// Sorts routes by member. Their order within a member is left to chance: no result depends on it.

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/groups.cuh"

namespace assay::cuda {
namespace {

struct GroupArguments {
  ProjectionInput input;
  int members, groups;
  int32_t* slot_of_row;
  int32_t* row_of_slot;
  Group* group_list;
};

// One block, with a thread for each member.
__global__ void __launch_bounds__(kMaxExperts)
    GroupKernel(const __grid_constant__ GroupArguments arguments) {
  using Scan = cub::BlockScan<int, kMaxExperts, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scans[2];
  __shared__ int counts[kMaxExperts];
  const ProjectionInput& input = arguments.input;
  const auto for_each_route = [&](auto visit) {
#pragma unroll 8
    for (int row = threadIdx.x; row < input.output_rows(); row += kMaxExperts) {
      const int member = input.MemberOf(row);
      visit(row, member, member >= 0 && member < arguments.members);
    }
  };
  const int own = threadIdx.x;
  counts[own] = 0;
  LetNextKernelStart();
  AwaitEarlierKernels();
  __syncthreads();
  for_each_route([&](int, int member, bool live) {
    if (live) atomicAdd(&counts[member], 1);
  });
  __syncthreads();

  const int count = counts[own];
  int first_slot = 0, group = 0, all_groups = 0;
  Scan(scans[0]).ExclusiveSum(RoundUp(count, kPieceTokens), first_slot);
  Scan(scans[1]).ExclusiveSum(DivideUp(count, kGroupTokens), group, all_groups);
  counts[own] = first_slot;
  for (int done = 0; done < count; done += kGroupTokens) {
    arguments.group_list[group++] = {own, first_slot + done, min(kGroupTokens, count - done)};
  }
  for (int spare = all_groups + own; spare < arguments.groups; spare += kMaxExperts) {
    arguments.group_list[spare] = {};
  }
  __syncthreads();
  for_each_route([&](int row, int member, bool live) {
    const int slot = live ? atomicAdd(&counts[member], 1) : -1;
    arguments.slot_of_row[row] = slot;
    if (live) arguments.row_of_slot[slot] = row;
  });
}

}  // namespace

Grouping LaunchGrouping(Queue& queue, const ProjectionInput& input, int members) {
  const int rows = input.output_rows();
  if (input.routes.slots == 0)
    return {rows, RoundUp(rows, kPieceTokens), DivideUp(rows, kGroupTokens)};
  const int busy = std::min(members, rows);
  const int slots = (rows / kPieceTokens + busy) * kPieceTokens;
  const int groups = rows / kGroupTokens + busy;
  auto* arrays = reinterpret_cast<int32_t*>(
      queue.Scratch(sizeof(int32_t) * (rows + slots) + sizeof(Group) * groups, Queue::kSecondBank));
  auto* list = reinterpret_cast<Group*>(arrays + rows + slots);
  queue.Launch(GroupKernel, 1, kMaxExperts, 0,
               {input, members, groups, arrays, arrays + rows, list});
  return {rows, slots, groups, arrays, arrays + rows, list};
}

}  // namespace assay::cuda
