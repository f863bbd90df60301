#include "tests/kernels/encode/encode_support.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/random.h"
#include "kernels/decode.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/limits.h"
#include "tests/support/status_matchers.h"

namespace assay {

std::vector<float> RoundTrip(std::span<const float> weights, const Encoding& encoding) {
  std::vector<float> decoded(weights.size());
  const absl::StatusOr<Bytes> bytes = EncodeWeights(weights, encoding);
  EXPECT_OK(bytes);
  if (!bytes.ok()) return decoded;
  if (IsMix(encoding.target)) {
    Decode(encoding.target, FitCodebooks(weights, encoding), bytes->data(), decoded);
  } else {
    Decode(encoding.target, bytes->data(), decoded);
  }
  return decoded;
}

double RelativeError(std::span<const float> weights, std::span<const float> decoded,
                     std::span<const float> importances) {
  double error = 0;
  double energy = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const double importance = importances.empty() ? 1 : importances[i % importances.size()];
    error += importance * std::pow(double{decoded[i]} - weights[i], 2);
    energy += importance * std::pow(weights[i], 2);
  }
  return energy == 0 ? error : std::sqrt(error / energy);
}

double ErrorOf(std::span<const float> weights, const Encoding& encoding) {
  return RelativeError(weights, RoundTrip(weights, encoding), encoding.importances);
}

std::vector<TensorType> AllQuantizedTypes() {
  std::vector<TensorType> types;
  for (const TensorType type : EncodedBlocks::kTypes) {
    if (FormOf(type).family != Family::kFloat) types.push_back(type);
  }
  return types;
}

std::vector<TensorType> QuantizedTypes() {
  std::vector<TensorType> types = AllQuantizedTypes();
  std::erase_if(types, [](TensorType type) { return !EncodedGgmlBlocks::Has(type); });
  return types;
}

float LargestWeight(TensorType type) {
  float largest = 0;
  EncodedBlocks::Visit(
      type, [&](auto tag) { largest = LimitsOf<typename decltype(tag)::Block>().largest_weight; });
  return largest;
}

bool HasGrid(TensorType type) {
  bool has = false;
  EncodedBlocks::Visit(type, [&](auto tag) { has = GridBlock<typename decltype(tag)::Block>; });
  return has;
}

std::vector<float> LuceboxExpert(bool heavy_tails) {
  SplitMix random(1);
  const auto uniform = [&] { return (static_cast<double>(random.Next() >> 11) + 0.5) * 0x1p-53; };
  const auto normal = [&] {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  };
  std::vector<float> weights(512 * 4096);
  for (float& weight : weights) {
    double value = normal();
    if (heavy_tails) {
      double squares = 0;
      for (int i = 0; i < 5; ++i) squares += std::pow(normal(), 2);
      value = value / std::sqrt(squares / 5) * std::sqrt(0.6);
    }
    weight = static_cast<float>(value * 0.02);
  }
  return weights;
}

}  // namespace assay
