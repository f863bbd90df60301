// Where to cut a model into a split set. Each function gives the number of tensors in each part.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "edit/edit_plan.h"

namespace assay {

// Zero is no limit. With neither limit, a part takes 128 tensors, as in llama.cpp.
struct PartLimits {
  int max_tensors = 0;
  int64_t max_bytes = 0;  // Of a whole file, with its header and padding.
  bool no_tensors_first = false;
};

absl::StatusOr<std::vector<size_t>> CutIntoParts(const EditPlan& plan, const PartLimits& limits);

// As the model is stored now. Empty for a single file.
std::vector<size_t> PresentParts(const GgufReader& model);

}  // namespace assay
