#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "gguf/model_source.h"

namespace assay {

// Turns whole blocks of a tensor from one byte order to the other, by reversing each number that
// ggml's decoder loads as one word. It is an error for a type whose layout is unknown.
absl::Status SwapByteOrder(const TensorInfo& tensor, std::span<std::byte> blocks);

}  // namespace assay
