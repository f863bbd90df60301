// What happens to one row of activations before its products.
#pragma once

#include <span>

#include "kernels/arithmetic/norm.h"
#include "kernels/arithmetic/rounding.h"
#include "kernels/ops.h"

namespace assay::scalar {

// Thread-safe.
void Raise(const Fault& fault);

RowStatistics Measure(const Norm& norm, std::span<const float> row, const Fault& fault);

// Copies the row if the norm is absent.
void Normalize(const Norm& norm, std::span<const float> row, const Fault& fault, float* out);

Rounder RounderFor(std::span<const float> group, const Fault& fault);

}  // namespace assay::scalar
