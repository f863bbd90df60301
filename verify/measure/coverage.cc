#include "verify/measure/coverage.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "gguf/roles.h"

namespace assay::measure {

std::vector<LayerCoverage> ExpertCoverage(const Imatrix& imatrix, int enough) {
  std::vector<LayerCoverage> layers;
  for (const auto& [name, entry] : imatrix.entries) {
    const std::optional<int> layer = LayerOf(name);
    if (!layer || !absl::EndsWith(name, ".ffn_down_exps.weight")) continue;
    LayerCoverage& coverage = layers.emplace_back(LayerCoverage{.layer = *layer});
    for (int expert = 0; expert < std::ssize(entry.counts); ++expert) {
      const auto tokens = static_cast<int64_t>(entry.counts[expert]);
      coverage.tokens.push_back(tokens);
      if (tokens < enough) (tokens == 0 ? coverage.never : coverage.seldom).push_back(expert);
    }
  }
  std::ranges::sort(layers, {}, &LayerCoverage::layer);
  return layers;
}

}  // namespace assay::measure
