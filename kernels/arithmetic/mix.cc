#include "kernels/arithmetic/mix.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/float_mode.h"
#include "kernels/math/narrow.h"

namespace assay {
namespace {

void SetCodebook(std::span<const float> levels, int selector, MixLevels& out) {
  constexpr float kMinPeak = 0x1p-100F;
  float peak = 0;
  for (const float level : levels) peak = std::max(peak, std::abs(level));
  if (peak < kMinPeak) return;
  const float unit = std::ldexp(1.0F, std::ilogb(peak) - 14);
  out.units[selector] = unit;
  for (size_t code = 0; code < levels.size(); ++code) {
    const int32_t whole = RoundProduct(levels[code], 1 / unit);
    out.high[selector][code] = static_cast<int8_t>(whole >> 8);
    out.low[selector][code] = static_cast<uint8_t>(whole);
  }
}

}  // namespace

MixLevels ToMixLevels(TensorType type, const MixCodebooks& codebooks) {
  const ScopedDefaultFloatMode float_mode;
  std::span<const float> fixed = kFixedMix2Levels;
  if (type == TensorType::kQ3_1_MIX) fixed = kFixedMix3Levels;
  MixLevels out = {};
  // In the fixed mode a set selector makes the weights zero, as an empty codebook does.
  if (codebooks.mode == MixCodebooks::Mode::kFixed) {
    SetCodebook(fixed, 0, out);
    return out;
  }
  for (int selector = 0; selector < 2; ++selector) {
    float levels[8];
    for (int code = 0; code < 8; ++code)
      levels[code] = BrainToFloat(codebooks.levels[selector][code]);
    SetCodebook(std::span(levels).first(fixed.size()), selector, out);
  }
  return out;
}

}  // namespace assay
