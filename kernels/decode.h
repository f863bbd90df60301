#pragma once

#include <cstddef>
#include <span>

#include "gguf/tensor_type.h"

namespace assay {

// Decodes whole blocks to out.size() floats. The type must be one that CanDecode().
void Decode(TensorType type, const std::byte* blocks, std::span<float> out);

}  // namespace assay
