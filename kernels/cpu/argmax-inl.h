// The first of a row's largest values.
#if defined(ASSAY_CPU_ARGMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_CPU_ARGMAX_INL_H
#undef ASSAY_CPU_ARGMAX_INL_H
#else
#define ASSAY_CPU_ARGMAX_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/vectors-inl.h"
#include "kernels/scalar/rows.h"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::ASSAY_CPU_NAMESPACE {

// An integer that orders like the float, and is the same for both zeros.
HWY_INLINE int32_t Rank(float value) {
  const auto magnitude = static_cast<int32_t>(MagnitudeBits(value));
  return ToBits(value) >> 31 != 0 ? -magnitude : magnitude;
}

// Finds the best stretch in one pass, and then the place in it.
inline void Argmax(const ArgmaxOp& op, int token) {
  constexpr int kStretch = 1024;
  const float* row = op.values + int64_t{token} * op.columns;
  int32_t best = INT32_MIN;
  int index = 0;
  uint32_t peak = 0;
  for (int first = 0; first < op.columns; first += kStretch) {
    const int end = std::min(first + kStretch, op.columns);
    int32_t top = INT32_MIN;
    for (int i = first; i < end; ++i) {
      top = std::max(top, Rank(row[i]));
      peak = std::max(peak, MagnitudeBits(row[i]));
    }
    if (top > best) index = first;
    best = std::max(best, top);
  }
  if (!IsFinite(FromBits(peak))) scalar::Raise(op.fault);
  while (index < op.columns && Rank(row[index]) != best) ++index;
  op.out[token] = index;
}

}  // namespace assay::cpu::ASSAY_CPU_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
