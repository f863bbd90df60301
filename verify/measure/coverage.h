// How well a text exercised a model's routed experts.
#pragma once

#include <cstdint>
#include <vector>

#include "gguf/imatrix.h"

namespace assay::measure {

struct LayerCoverage {
  int layer = 0;
  std::vector<int64_t> tokens;  // Routed to each expert.
  std::vector<int> never;
  std::vector<int> seldom;
};

// In rising order, and empty for a dense model. An expert is seldom used if it saw some tokens, but
// fewer than `enough`.
std::vector<LayerCoverage> ExpertCoverage(const Imatrix& imatrix, int enough);

}  // namespace assay::measure
