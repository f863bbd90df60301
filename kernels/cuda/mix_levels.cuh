// An expert's codebooks of type 105 or 106, in registers.
#pragma once

#include "kernels/arithmetic/mix.h"
#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {

// Other types need nothing.
template <typename Block, bool kMixed = Block::kForm.mixed>
struct Codebooks {
  ASSAY_DEVICE Codebooks(const Matrix& /*matrix*/, int /*member*/) {}
};

template <typename Block>
class Codebooks<Block, true> {
 public:
  // The codebook and the d of 16 weights.
  struct Sub {
    uint2 high, low;
    float d;

    // `picks` has four codes in its low nibbles. The high bytes are signed.
    ASSAY_DEVICE uint32_t High(uint32_t picks) const { return PickBytes(high.x, high.y, picks); }
    ASSAY_DEVICE uint32_t Low(uint32_t picks) const { return PickBytes(low.x, low.y, picks); }
  };

  ASSAY_DEVICE Codebooks(const Matrix& matrix, int member) {
    const MixLevels& levels = matrix.levels[member];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto words = [](const void* bytes) {
        const uint2 both = *static_cast<const uint2*>(bytes);
        return uint2{both.x, Block::kForm.level_bits == 3 ? both.y : 0};
      };
      books_[i] = {words(levels.high[i]), words(levels.low[i]), levels.units[i] * kByteScaleUnit};
    }
  }

  // As MixLevels::D(), given that packing has cleared invalid scales.
  ASSAY_DEVICE Sub Select(const Quarter<Block>& weights, int sub) const {
    const uint32_t byte = weights.ScaleBytes() >> 8 * sub;
    const bool second = byte & 0x80;
    const auto either = [&](uint2 a, uint2 b) {
      return uint2{second ? b.x : a.x, second ? b.y : a.y};
    };
    return {either(books_[0].high, books_[1].high), either(books_[0].low, books_[1].low),
            HalfToFloat((byte & 0x7f) << 7) * (second ? books_[1].d : books_[0].d)};
  }

 private:
  Sub books_[2];
};

}  // namespace assay::cuda
