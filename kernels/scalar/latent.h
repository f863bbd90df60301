#pragma once

#include <span>

#include "base/thread_pool.h"
#include "kernels/latent_ops.h"

namespace assay::scalar {

// `turned` is the number of channels at the end that RoPE has turned.
void Simulate(Simulation simulation, int turned, std::span<float> row);

void AppendRows(const AppendRowsOp& op, ThreadPool& pool);
void SelectRows(const SelectRowsOp& op, ThreadPool& pool);
void AttendRows(const AttendRowsOp& op, ThreadPool& pool);

// The indices of the highest scores in rising order. Ties go to the lowest index.
void ListBest(std::span<const float> scores, std::span<int32_t> best);

}  // namespace assay::scalar
