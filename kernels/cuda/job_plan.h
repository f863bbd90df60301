// Cuts products for a few tokens into tasks, and lays out their shared memory.
#pragma once

#include <span>

#include "kernels/cuda/stages.h"

namespace assay::cuda {

inline int TaskTokens(const ProjectionInput& input) {
  return input.routes.slots > 0 ? 1 : input.tokens;
}

bool FitsSharedMemory(const Queue& queue, const ProjectionInput& input, const Product& product);

// Fills `jobs`, and what `stage` says of them.
void PlanJobs(const Queue& queue, std::span<const Product> products, Stage& stage,
              std::span<Job> jobs);

// Gives the ring what all of the chain's jobs leave. Returns the bytes of shared memory.
int PlanRing(const Queue& queue, std::span<Job> jobs, ChainArguments& chain);

}  // namespace assay::cuda
