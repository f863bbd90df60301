// Gives a plan its importances from an imatrix, and finds all that is wrong with one.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/imatrix.h"
#include "gguf/model_source.h"
#include "pipeline/plan.h"

namespace assay {

// An imatrix, less the entries that its user does not want.
struct ChosenImatrix {
  Imatrix imatrix;
  std::set<std::string> dropped;
};

// Keeps the entries whose names contain one of `include`, if there are any, and none of `exclude`.
// A string that matches no entry is an error.
absl::StatusOr<ChosenImatrix> ChooseEntries(Imatrix imatrix,
                                            const std::vector<std::string>& include,
                                            const std::vector<std::string>& exclude);

// Sets the `quantize.imatrix.*` keys. They name no folder, nor the imatrix's own file.
void DescribeImatrix(const Imatrix& imatrix, Metadata& metadata);

// Moves the entries into the plan, and returns warnings about their gaps.
// Values that are not finite and entries of the wrong length are one error that lists them.
absl::StatusOr<std::vector<std::string>> ApplyImatrix(ChosenImatrix chosen,
                                                      const ModelSource& source, Plan& plan);

}  // namespace assay
