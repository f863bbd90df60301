#include "runtime/architectures/parts.h"

#include <cmath>

#include "base/float_mode.h"

namespace assay {

Embeddings LoadEmbeddings(WeightLoader& weights, int width, float epsilon, bool layer_norm) {
  const int vocabulary = weights.Rows("token_embd.weight");
  const bool tied = !weights.Has("output.weight");
  const Matrix tokens = weights.LoadTable("token_embd", width, vocabulary, tied);
  return {tokens, weights.LoadNorm("output_norm", width, epsilon, layer_norm),
          tied ? Linear{tokens} : weights.LoadLinear("output", width, vocabulary)};
}

float InverseRoot(int size) {
  const ScopedDefaultFloatMode float_mode;
  return 1 / std::sqrt(static_cast<float>(size));
}

}  // namespace assay
