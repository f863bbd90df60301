// How the kernels for many tokens share out their work. Each row of the output has a slot in the
// prepared input, and a group is up to two pieces of slots that meet the same matrix.
#pragma once

#include "kernels/cuda/launchers.h"
#include "kernels/cuda/ptx.cuh"
#include "kernels/portable.h"

namespace assay::cuda {

constexpr int kPieceTokens = 64;
constexpr int kGroupTokens = 2 * kPieceTokens;

struct Group {
  int member;
  int first_slot;  // At the start of a piece.
  int count;       // Zero for a spare group.
};

// Without routes, a row is its own slot and the arrays are null.
struct Grouping {
  int rows, slots, groups;
  const int32_t* slot_of_row;
  const int32_t* row_of_slot;
  const Group* group_list;

  // Negative for a skipped route.
  ASSAY_DEVICE int SlotOf(int row) const { return slot_of_row != nullptr ? slot_of_row[row] : row; }
  ASSAY_DEVICE int RowOf(int slot) const {
    return row_of_slot != nullptr ? row_of_slot[slot] : slot;
  }

  // The work of one of groups * row_blocks blocks. Neighbours run together, and so share what
  // would otherwise leave device memory more than once: a plain matrix, or a group's input.
  ASSAY_DEVICE Group Take(int block, int row_blocks, int& row_block) const {
    if (group_list != nullptr) {
      row_block = block % row_blocks;
      return group_list[block / row_blocks];
    }
    row_block = block / groups;
    const int first = block % groups * kGroupTokens;
    return {0, first, min(kGroupTokens, rows - first)};
  }
};

Grouping LaunchGrouping(Queue& queue, const ProjectionInput& input, int members);

}  // namespace assay::cuda
