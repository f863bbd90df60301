#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/cpu/latent_kernels.h"

namespace assay::cpu {

// Shares the operations on cached rows out among threads: by token, and if those are too few also
// by heads or by rows.
class RowAttender {
 public:
  RowAttender(const LatentKernels& kernels, ThreadPool& pool)
      : kernels_(kernels), pool_(pool), scratch_(pool.size()) {}

  void Append(const AppendRowsOp& op);
  void Select(const SelectRowsOp& op);
  void Attend(const AttendRowsOp& op);

 private:
  LatentScratch& ScratchOf(int worker);

  const LatentKernels& kernels_;
  ThreadPool& pool_;
  std::vector<std::unique_ptr<LatentScratch>> scratch_;  // Per worker, once it needs any.
  std::vector<float> scores_;
};

}  // namespace assay::cpu
