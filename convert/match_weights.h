#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "convert/architectures/blueprint.h"
#include "convert/safetensors.h"
#include "convert/weight.h"

namespace assay {

// Pairs a blueprint's tensors with a checkpoint's, in the blueprint's order. One error lists those
// that are missing, left over or of the wrong shape.
absl::StatusOr<std::vector<Weight>> MatchWeights(const Blueprint& blueprint,
                                                 const StoredTensors& stored);

}  // namespace assay
