#pragma once

#include <cstddef>

namespace assay::cuda {

// Reads memory of the current GPU `passes` times over, and waits. Returns null, or the error.
const char* ReadThrough(const std::byte* memory, size_t bytes, int passes);

}  // namespace assay::cuda
