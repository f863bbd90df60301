// One query against one tile of keys and values.
#pragma once

#include <array>
#include <span>

#include "kernels/arithmetic/attention.h"
#include "kernels/arithmetic/latent.h"

namespace assay::scalar {

struct PartialSum {
  SoftmaxScale scale;
  std::array<float, kMaxHeadSize> sums{};

  void Add(const PartialSum& next, int size);
};

// A rounded row that is in no cache.
struct LooseRow {
  std::array<LimbWords, kMaxHeadSize / 4> limbs{};
  float step = 0;

  CachedRow row() { return {limbs.data(), &step}; }
};

// With one limb, `low` is zero.
void RoundRow(std::span<const float> values, bool two_limbs, const Fault& fault, CachedRow out);

int32_t LimbDot(CachedRow a, CachedRow b, int size);

PartialSum SumTile(CachedRow query, float scale, std::span<const CachedRow> keys,
                   std::span<const CachedRow> values, int size);

}  // namespace assay::scalar
