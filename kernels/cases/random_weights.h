#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/random.h"
#include "gguf/mix_codebooks.h"
#include "gguf/tensor_type.h"

namespace assay {

// `count` weights as valid blocks whose every field is random, of roughly the given deviation.
std::vector<std::byte> RandomWeights(TensorType type, int64_t count, float deviation,
                                     Random& random);

// For types 105 and 106. Most have levels near 1; some are fixed, empty or of a wide range.
MixCodebooks RandomCodebooks(Random& random);

// Blocks whose fields, other than the float scales, have `byte` throughout.
std::vector<std::byte> ConstantWeights(TensorType type, int64_t count, uint8_t byte,
                                       Random& random);

}  // namespace assay
