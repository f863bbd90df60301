#pragma once

#include <span>

#include "kernels/cuda/chain.h"
#include "kernels/ops.h"

namespace assay::cuda {

// Does the projections in as few launches as their types and outputs allow.
void LaunchProjections(Chain& chain, const ProjectionInput& input,
                       std::span<const Projection> projections);

}  // namespace assay::cuda
