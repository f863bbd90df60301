#include "kernels/cases/encodings.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/status.h"
#include "kernels/encode/mix_fit.h"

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
