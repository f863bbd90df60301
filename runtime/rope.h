#pragma once

#include <string>
#include <vector>

#include "kernels/ops.h"
#include "runtime/hyperparameters.h"
#include "runtime/weight_loader.h"

namespace assay {

// The channels of a head that turn.
int ReadRopeDimensions(Hyperparameters& keys, int head_size, const std::string& suffix = "");

// The angle per position of each pair of channels that turns, with the model's scaling applied.
// Layers whose keys have a `suffix` are not scaled.
std::vector<double> ReadRopeFrequencies(Hyperparameters& keys, WeightLoader& weights, int head_size,
                                        const std::string& suffix = "");

struct Yarn {
  float factor = 1;
  int original_context = 1;
  float beta_fast = 1;
  float beta_slow = 1;
};

// Slow pairs are slowed by the factor, fast ones are left, and those between are blended.
std::vector<double> YarnFrequencies(Hyperparameters& keys, const char* base_key, float usual_base,
                                    int dimensions, const Yarn& yarn);

// With a table for the first `positions`.
Rope NewRope(Arena& arena, const std::vector<double>& frequencies, int positions, bool adjacent);

}  // namespace assay
