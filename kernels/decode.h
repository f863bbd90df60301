#pragma once

#include <cstddef>
#include <span>

#include "gguf/tensor_type.h"

namespace assay {

// Decodes whole blocks to out.size() floats. The type must be one that CanDecode().
void Decode(TensorType type, const std::byte* blocks, std::span<float> out);

// False if a block has a NaN or infinite scale. True for a type without scales, or not decodable.
bool ScalesAreFinite(TensorType type, std::span<const std::byte> blocks);

}  // namespace assay
