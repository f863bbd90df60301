// Routed experts, which every architecture names alike in GGUF.
#pragma once

#include <cstdint>
#include <string>

#include "convert/architectures/blueprint.h"

namespace assay {

struct Experts {
  static constexpr uint32_t kMaxCount = 1 << 12;

  uint32_t count = 0;
  uint32_t used = 0;  // By each token.
  uint32_t mlp = 0;

  // The checkpoint's names: of a layer's module, and of each expert's matrices.
  std::string module;
  std::string gate = "w1";
  std::string up = "w3";
  std::string down = "w2";
};

// Reads the three sizes. Transformers 5 also takes the count as `num_local_experts`.
Experts ReadExperts(const Config& config, absl::string_view count_key, absl::string_view mlp_key);

void SetExpertCounts(const Experts& experts, Blueprint& model);

// Adds a layer's router and its three stacks.
void AddExperts(const Experts& experts, const LayerNames& layer, int64_t width, Blueprint& model);

}  // namespace assay
