#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "kernels/cpu/attention_kernels.h"

namespace assay::cpu {

// Shares attention out among threads: by head and block of queries, and if those are too few also
// by stretch of keys.
class Attender {
 public:
  Attender(const AttentionKernels& kernels, ThreadPool& pool) : kernels_(kernels), pool_(pool) {}

  void Run(const AttentionOp& op);

 private:
  class Blocks;

  void Append(const AttentionOp& op);
  void AttendByStretch(const AttentionOp& op, const Blocks& blocks, int stretches);

  const AttentionKernels& kernels_;
  ThreadPool& pool_;
  std::vector<PartialSum> sums_;  // [block][stretch][row]
};

}  // namespace assay::cpu
