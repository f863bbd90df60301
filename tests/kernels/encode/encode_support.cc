#include "tests/kernels/encode/encode_support.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "kernels/decode.h"
#include "kernels/encode/encoded_blocks.h"
#include "kernels/encode/limits.h"
#include "kernels/encode/mix_fit.h"
#include "tests/support/random.h"
#include "tests/support/status_matchers.h"

namespace assay {

void StoreWeights(std::span<const float> weights, TensorType type, std::byte* out) {
  BlockList<BlockF32, BlockF16, BlockBF16>::Visit(type, [&](auto tag) {
    auto* next = reinterpret_cast<typename decltype(tag)::Block*>(out);
    for (const float weight : weights) next++->Pack(weight);
  });
}

MixCodebooks FitCodebooks(std::span<const float> weights, const Encoding& encoding) {
  if (!IsMix(encoding.target)) return {};
  Bytes stored(RowBytes(encoding.source, std::ssize(weights)));
  StoreWeights(weights, encoding.source, stored.data());
  MixFitter fitter(encoding.target, encoding.effort, encoding.columns,
                   std::ssize(weights) / encoding.columns);
  fitter.Observe(encoding.source, stored);
  return fitter.Fit(encoding.importances, encoding.device);
}

absl::StatusOr<Bytes> EncodeWeights(std::span<const float> weights, const Encoding& encoding) {
  const int64_t count = std::ssize(weights);
  ASSAY_ASSIGN_OR_RETURN(
      const std::unique_ptr<Encoder> encoder,
      Encoder::Create(encoding.device,
                      RowBytes(encoding.source, count) + ImportanceBytes(encoding.columns),
                      RowBytes(encoding.target, count)));
  StoreWeights(weights, encoding.source, encoder->input().data());
  const Slab slab = {encoding.source,          encoding.columns,
                     count / encoding.columns, 0,
                     encoding.importances,     FitCodebooks(weights, encoding)};
  ASSAY_ASSIGN_OR_RETURN(const auto bytes, encoder->Encode(slab, encoding.target, encoding.effort));
  return Bytes(bytes.begin(), bytes.end());
}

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

std::vector<float> AwkwardRows(int exponent) {
  constexpr int kShapes = 11;
  Random random(exponent);
  std::vector<float> rows(kShapes * 256);
  for (int i = 0; i < 256; ++i) {
    const float x = std::clamp(random.Normal() / 3, -1.0F, 1.0F);
    const float shapes[kShapes] = {i % 3 == 0 ? -0.0F : 0.0F,
                                   1,
                                   -1,
                                   x,
                                   x * x,
                                   -x * x,
                                   i % 37 == 0 ? x : 0,
                                   i % 2 == 0 ? 1.0F : -1.0F,
                                   x * 1e-6F - 0.5F,
                                   std::ldexp(x, -i / 16),
                                   std::round(x * 8) / 8};
    for (int shape = 0; shape < kShapes; ++shape) {
      rows[shape * 256 + i] = std::ldexp(shapes[shape], exponent);
    }
  }
  return rows;
}

}  // namespace assay
