// Lists of token ids.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace assay {

using Tokens = std::vector<int32_t>;

// At least one id, with white space between them.
absl::StatusOr<Tokens> ReadTokenFile(const std::string& path);

// The same ids for the same seed on every machine.
Tokens SeededTokens(int count, int vocabulary, uint64_t seed);

}  // namespace assay
