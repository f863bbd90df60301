#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/cpu/product_kernels.h"

namespace assay::cpu {

// Shares projections out among threads. Its scratch memory grows to fit the largest so far.
class Projector {
 public:
  Projector(const ProductKernels& kernels, ThreadPool& pool);

  void Run(const ProjectionInput& input, std::span<const Projection> projections);

 private:
  // Some rows and tokens of one output. All projections into that output run here, in order, so a
  // gate and its partner meet in the cache and need no barrier between them.
  struct Task {
    const float* out;
    ProductPart part;
  };

  void Group(const ProjectionInput& input, int members);
  PreparedInput Prepare(const ProjectionInput& input, std::span<const Projection> projections);
  void PlanTasks(std::span<const Projection> projections);
  void RunBatch(const ProjectionInput& input, std::span<const Projection> projections,
                int64_t first_row);
  int Panels(const Projection& projection) const;

  const ProductKernels& kernels_;
  ThreadPool& pool_;
  std::vector<Token> tokens_;  // By member.
  std::vector<int> ends_;      // Of each member's tokens.
  std::vector<Token> inputs_;  // One token for each row of the input that is used.
  std::vector<FloatInput> floats_;
  std::vector<SmallBlockInput> small_blocks_;
  std::vector<SuperBlockInput> super_blocks_;
  std::vector<Task> outputs_, tasks_;
  std::unique_ptr<PanelSums[]> sums_;  // Per worker.
};

}  // namespace assay::cpu
