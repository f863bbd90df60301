// In a super-block, scale times level is up to 13 bits wide. It goes to the tensor cores as one or
// two limbs, and they sum a whole super-block with no work between sub-blocks.
#pragma once

#include "kernels/cuda/quarter.cuh"

namespace assay::cuda {

template <typename Block>
struct SuperLimbs {
  using Q = Quarter<Block>;

  static constexpr bool kOneLimb = Q::kLevelBits + Q::kScaleBits <= (Q::kHasMin ? 8 : 9);
  static constexpr int kRadix = kOneLimb ? 1 : Q::kHasMin ? 8 : 256;
  static constexpr bool kHighIsSigned = !Q::kHasMin;

  // What multiplies kRadix * high + low.
  static ASSAY_DEVICE float D(uint32_t header) {
    return kOneLimb && !Q::kHasMin ? -Q::D(header, 0) : Q::D(header, 0);
  }

  // Of weights 4 * word onwards. One multiplication serves several levels wherever no result can
  // carry into its neighbour.
  static ASSAY_DEVICE void Split(const Q& weights, int word, uint32_t& high, uint32_t& low) {
    const uint32_t levels = weights.Levels(word);
    const int scale = weights.Scale(word * Q::kSubs / Q::kLevelWords);
    if constexpr (Q::kHasMin) {
      static_assert(kOneLimb || (Q::kLevelBits <= 5 && Q::kScaleBits <= 6));
      high = levels * (scale / uint32_t{kRadix});
      low = levels * (scale % uint32_t{kRadix});
    } else if constexpr (kOneLimb) {
      // Products reach +128 but not -128, so they are negated, and so is d.
      high = (levels * -scale + (128 + Q::kZero * scale) * kEachByte) ^ 128 * kEachByte;
      low = 0;
    } else {
      const uint32_t offset = (0x8000 - Q::kZero * scale) * 0x00010001U;
      const uint32_t first = __byte_perm(levels, 0, 0x4140) * scale + offset;
      const uint32_t second = __byte_perm(levels, 0, 0x4342) * scale + offset;
      high = HighBytes(first, second) ^ 128 * kEachByte;
      low = LowBytes(first, second);
    }
  }
};

}  // namespace assay::cuda
