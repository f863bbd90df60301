#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "gguf/header_parser.h"
#include "gguf/index.h"

namespace assay {

// Where each tensor of a file lies. They must be aligned, apart and inside the file, in any order.
absl::StatusOr<std::vector<GgufIndex::Location>> PlaceTensors(const Header& header,
                                                              const GgufIndex::Part& part);

}  // namespace assay
