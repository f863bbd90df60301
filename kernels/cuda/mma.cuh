// Integer tensor-core products of 16 rows by 8 columns.
//
// A quad supplies row `quad` (upper), row `quad + 8` (lower) and column `quad`, each lane a
// fourth of their bytes. Integer sums have no order, so it does not matter which fourth, as long as
// rows and columns agree. A lane receives columns 2 * quad lane and the next, first of the upper
// row and then of the lower.
#pragma once

#include "kernels/cuda/ptx.cuh"

namespace assay::cuda {

enum class Bytes { kSigned, kUnsigned };

#define ASSAY_WITH_BYTE_TYPES(INSTRUCTION)             \
  if constexpr (kRows == Bytes::kUnsigned) {           \
    static_assert(kColumns == Bytes::kSigned);         \
    INSTRUCTION("u8.s8");                              \
  } else if constexpr (kColumns == Bytes::kUnsigned) { \
    INSTRUCTION("s8.u8");                              \
  } else {                                             \
    INSTRUCTION("s8.s8");                              \
  }

// 16 deep: a word from each lane.
template <Bytes kRows, Bytes kColumns = Bytes::kSigned>
ASSAY_DEVICE void Mma(int (&sums)[4], uint32_t upper, uint32_t lower, uint32_t column) {
#if __CUDA_ARCH__ >= 800
#define ASSAY_MMA(types)                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.s32." types               \
      ".s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "                        \
      "{%0,%1,%2,%3};"                                             \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) \
      : "r"(upper), "r"(lower), "r"(column))
#else
#define ASSAY_MMA(types)                                                                 \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." types                                      \
      ".s32 {%0,%1}, {%4}, {%6}, {%0,%1};\n"                                             \
      "mma.sync.aligned.m8n8k16.row.col.s32." types ".s32 {%2,%3}, {%5}, {%6}, {%2,%3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                       \
      : "r"(upper), "r"(lower), "r"(column))
#endif
  ASSAY_WITH_BYTE_TYPES(ASSAY_MMA)
#undef ASSAY_MMA
}

// 32 deep.
template <Bytes kRows, Bytes kColumns = Bytes::kSigned>
ASSAY_DEVICE void Mma(int (&sums)[4], uint2 upper, uint2 lower, uint2 column) {
#if __CUDA_ARCH__ >= 800
#define ASSAY_MMA(types)                                           \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." types               \
      ".s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "                        \
      "{%8,%9}, {%0,%1,%2,%3};"                                    \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(column.x), "r"(column.y))
  ASSAY_WITH_BYTE_TYPES(ASSAY_MMA)
#undef ASSAY_MMA
#else
  Mma<kRows, kColumns>(sums, upper.x, lower.x, column.x);
  Mma<kRows, kColumns>(sums, upper.y, lower.y, column.y);
#endif
}

#undef ASSAY_WITH_BYTE_TYPES

ASSAY_DEVICE uint2 Half(uint4 words, int half) {
  return half == 0 ? uint2{words.x, words.y} : uint2{words.z, words.w};
}

// 64 deep.
template <Bytes kRows, Bytes kColumns = Bytes::kSigned>
ASSAY_DEVICE void Mma(int (&sums)[4], uint4 upper, uint4 lower, uint4 column) {
  Mma<kRows, kColumns>(sums, Half(upper, 0), Half(lower, 0), Half(column, 0));
  Mma<kRows, kColumns>(sums, Half(upper, 1), Half(lower, 1), Half(column, 1));
}

ASSAY_DEVICE uint4 FourWords(const uint32_t* words) {
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace assay::cuda
