#pragma once

#include <vector>

#include "kernels/ops.h"
#include "runtime/hyperparameters.h"
#include "runtime/weight_loader.h"

namespace assay {

// The angle per position of each pair of channels that turns, with the model's scaling applied.
std::vector<double> ReadRopeFrequencies(Hyperparameters& keys, WeightLoader& weights,
                                        int head_size);

// The table of Rope for the first `positions`.
std::vector<Rotation> RopeTable(const std::vector<double>& frequencies, int positions);

}  // namespace assay
