#pragma once

namespace assay {

// The instruction set that SIMD code runs with on this machine.
const char* SimdTargetName();

}  // namespace assay
