#pragma once

#include <map>
#include <vector>

#include "gguf/tensor_type.h"

namespace assay::calibrate {

// By a tensor's index in the source.
using Candidates = std::map<int, std::vector<TensorType>>;

// What each of a tensor's candidates adds to the model's loss, if all other tensors are exact.
using Costs = std::map<int, std::map<TensorType, double>>;

}  // namespace assay::calibrate
