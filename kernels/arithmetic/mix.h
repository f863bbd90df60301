// Types 105 and 106 in a product. They are small blocks with a d for each 16 weights, whose levels
// stand for 16-bit integers.
#pragma once

#include <cstdint>

#include "gguf/mix_codebooks.h"
#include "kernels/blocks/rocm_blocks.h"

namespace assay {

// An expert's two codebooks: a level is unit * (256 * high + low).
struct alignas(16) MixLevels {
  int8_t high[2][8];
  uint8_t low[2][8];
  float units[2];

  ASSAY_PORTABLE int Value(int scale_byte, int code) const {
    return 256 * high[scale_byte >> 7][code] + low[scale_byte >> 7][code];
  }

  ASSAY_PORTABLE float D(int scale_byte) const {
    return ByteScale(scale_byte & 0x7f) * (scale_byte >> 7 != 0 ? units[1] : units[0]);
  }
};

// The unit is the power of two that gives a codebook's largest level 15 bits, so levels down to a
// 128th of that one are exact. The levels must be finite.
MixLevels ToMixLevels(TensorType type, const MixCodebooks& codebooks);

}  // namespace assay
