// Turns a token's activations into the forms that weights meet.
#if defined(ASSAY_CPU_INPUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_INPUT_INL_H
#undef ASSAY_CPU_INPUT_INL_H
#else
#define ASSAY_CPU_INPUT_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/dot-inl.h"
#include "kernels/cpu/product_kernels.h"
#include "kernels/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

template <int kCount, typename From, typename To>
HWY_INLINE void AddNeighbours(const From* HWY_RESTRICT from, To* HWY_RESTRICT to) {
  ASSAY_NOT_UNROLLED
  for (int i = 0; i < kCount; ++i) to[i] = static_cast<To>(from[2 * i] + from[2 * i + 1]);
}

HWY_INLINE void SumSixteens(const int8_t (&bytes)[kSpan], int16_t (&sums)[kSpan / 16]) {
  int32_t fours[kSpan / 4];
  int32_t eights[kSpan / 8];
  for (int i = 0; i < kSpan / 4; i += kLanes) {
    const Ints sum = AddByteProducts(Splat(0), Splat(0x01010101), LoadInts(&bytes[4 * i]));
    hn::StoreU(sum, IntTag(), &fours[i]);
  }
  AddNeighbours<kSpan / 8>(fours, eights);
  AddNeighbours<kSpan / 16>(eights, sums);
}

template <int kCount>
HWY_INLINE void ToBytes(Rounder rounder, const float* HWY_RESTRICT values,
                        int8_t* HWY_RESTRICT bytes) {
  ASSAY_NOT_UNROLLED
  for (int i = 0; i < kCount; ++i) bytes[i] = rounder.ToByte(values[i]);
}

inline void RoundSpan(const float* values, const Fault& fault, SmallBlockInput& out) {
  ASSAY_UNROLLED
  for (int run = 0; run < kSpanRuns; ++run) {
    const Rounder rounder = RounderFor(&values[run * kRunSize], kRunSize, fault);
    out.steps[run] = rounder.step();
    ToBytes<kRunSize>(rounder, &values[run * kRunSize], &out.bytes[run * kRunSize]);
  }
  SumSixteens(out.bytes, out.sums_of_16);
  AddNeighbours<kSpanRuns>(out.sums_of_16, out.sums);
}

inline void RoundSpan(const float* values, const Fault& fault, SuperBlockInput& out) {
  const Rounder rounder = RounderFor(values, kSpan, fault);
  out.step = rounder.step();
  ToBytes<kSpan>(rounder, values, out.bytes);
  SumSixteens(out.bytes, out.sums_of_16);
  AddNeighbours<kSpanRuns>(out.sums_of_16, out.sums_of_32);
}

inline void Prepare(const ProjectionInput& input, Token token, const PreparedInput& out) {
  const float* row = input.Row(token.output);
  const RowStatistics statistics = Measure(input.norm, row, input.columns, input.fault);
  for (int first = 0; first < input.columns; first += kSpan) {
    const int count = std::min(kSpan, input.columns - first);
    HWY_ALIGN float normalized[kSpan];
    const float* values = row + first;
    if (input.norm.weight != nullptr || count < kSpan) {
      Normalize(input.norm, statistics, row, first, count, normalized);
      std::fill(normalized + count, normalized + kSpan, 0.0F);
      values = normalized;
    }
    const int64_t index = first / kSpan * out.stride + token.input;
    if (out.small_blocks != nullptr) RoundSpan(values, input.fault, out.small_blocks[index]);
    if (out.super_blocks != nullptr) RoundSpan(values, input.fault, out.super_blocks[index]);
    for (int i = 0; out.floats != nullptr && i < count; i += kQuarter) {
      FloatInput& quarter = out.floats[(first + i) / kQuarter * out.stride + token.input];
      memcpy(quarter.values, values + i, sizeof(quarter.values));
    }
  }
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
