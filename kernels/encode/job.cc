#include "kernels/encode/job.h"

#include <algorithm>
#include <cmath>

namespace assay {

void PrepareImportances(std::span<const float> importances, float* out) {
  uint32_t largest = 0;  // As bits, which vectorizes.
  for (const float importance : importances) {
    largest = std::max(largest, ToBits(std::abs(importance)));
  }
  int exponent = 0;
  std::frexp(FromBits(largest), &exponent);
  const double factor = std::ldexp(1.0, 20 - exponent);
  const int64_t columns = std::ssize(importances);
  for (int64_t i = 0; i < columns; ++i) {
    out[i] = std::max(static_cast<float>(importances[i] * factor), 0x1p-20F);
  }
  for (int64_t i = 0; i < kLongestTile; i += columns) {
    std::copy_n(out, std::min(columns, kLongestTile - i), out + columns + i);
  }
}

}  // namespace assay
