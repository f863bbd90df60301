#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gguf/mix_codebooks.h"
#include "gguf/tensor_type.h"

namespace assay {

struct TensorInfo;

// Decodes whole blocks to out.size() floats. The type must be one that CanDecode().
void Decode(TensorType type, const std::byte* blocks, std::span<float> out);

// The same for blocks of type 105 or 106 that all belong to one expert.
void Decode(TensorType type, const MixCodebooks& codebooks, const std::byte* blocks,
            std::span<float> out);

// False for a type without a decoder, and for a tensor that lacks its codebooks.
bool CanDecode(const TensorInfo& tensor);

// Decodes whole blocks of any tensor that CanDecode(), across experts too. `blocks` starts at
// weight number `first` of the tensor.
void Decode(const TensorInfo& tensor, int64_t first, const std::byte* blocks, std::span<float> out);

// False if a block has a NaN or infinite scale. True for a type without scales, or not decodable.
bool ScalesAreFinite(TensorType type, std::span<const std::byte> blocks);

}  // namespace assay
