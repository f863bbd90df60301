// The schedule of the search for a block's scales. Standard headers only: CUDA code includes this.
#pragma once

#include "gguf/tensor_type.h"
#include "kernels/encode/effort.h"

namespace assay {

// The two codebooks of a matrix of type 105 or 106, in a unit that brings them near one.
struct MixValues {
  float values[2][8] = {};  // Ascending.
  float per_unit = 1;       // A power of two.
};

// A trial is a grid of levels whose ends lie some distance inside the extreme weights of a group.
// Distances are in units of the scale, and are spread evenly over `inset` ± `reach` / 2. For the
// IQ2 and IQ3 types, that range is of a group's typical magnitude, in the same units. For types
// 100 to 107 it is of the steps by which a scale byte is below the least that cuts off no weight.
struct Search {
  int free_trials = 1;  // Judged as if scales were real numbers.
  float inset = 0;
  float reach = 0;

  // The rest is for super-blocks.
  int unit_trials = 0;   // Other values of d and dmin.
  int coded_trials = 0;  // On and around each group's codes, in each round.
  int rounds = 1;        // Of choosing codes and refitting d and dmin.

  // A weight's importance is 1 + emphasis * weight^2 / (its group's mean of weight^2).
  float emphasis = 0;

  MixValues mix;
};

// `weighted` says that the columns have importances. A float type needs no search, and gets the
// default.
Search SearchFor(TensorType type, Effort effort, bool weighted = false);

// A rough figure for one core, to choose a device by.
double SecondsPerWeight(TensorType type, Effort effort, bool weighted);

}  // namespace assay
