#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "kernels/algebra_ops.h"

namespace assay::cpu {

// Runs a MultiplyOp, a tile of outputs to a task.
class FloatMultiplier {
 public:
  static constexpr int kTileRows = 132;
  static constexpr int kTileColumns = 256;
  static constexpr int kTurnTerms = 128;  // A strip of them stays in the L1 cache.

  struct alignas(64) Room {
    float left[kTurnTerms * kTileRows];
    float right[kTurnTerms * kTileColumns];
    float sums[kTileRows][kTileColumns];
  };

  explicit FloatMultiplier(ThreadPool& pool) : pool_(pool) {}

  void Run(const MultiplyOp& op);

 private:
  ThreadPool& pool_;
  std::vector<Room> rooms_;  // One for each worker.
};

}  // namespace assay::cpu
