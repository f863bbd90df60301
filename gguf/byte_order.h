#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "gguf/model_source.h"

namespace assay {

// Turns whole blocks of a tensor from one byte order to the other. It is an error for types whose
// big-endian layout is not agreed on.
absl::Status SwapByteOrder(const TensorInfo& tensor, std::span<std::byte> blocks);

}  // namespace assay
