// The facts about a model that presets and recipes choose types by.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "gguf/roles.h"
#include "quantize/pruning.h"

namespace assay {

inline constexpr Roles kAnyGate = role::kGate | role::kExpertGate | role::kSharedGate;
inline constexpr Roles kAnyUp = role::kUp | role::kExpertUp | role::kSharedUp;

struct ModelTraits {
  std::string architecture;
  int64_t layers = 0;  // Before pruning, which is how llama-quantize's presets count.
  int64_t layers_left = 0;
  int64_t experts = 0;
  int64_t heads_per_key = 1;  // Query heads that share one key and value head.
  bool has_imatrix = false;
};

struct SurveyedTensor {
  size_t source = 0;  // Its index in the source's tensors().
  std::string name;   // This and the layer are those after pruning.
  std::optional<int> layer;
  Roles roles = 0;
  int64_t columns = 0;
  // How many of its kind come before it. The kinds are values, and gate, up and down projections.
  int64_t ordinal = 0;
  // Its place in the model's depth: the ordinal, except that feed-forward tensors go by layer in a
  // mixture of experts. `depths` is the count of values for a value, and else of layers.
  int64_t depth = 0;
  int64_t depths = 0;
};

struct Survey {
  ModelTraits model;
  Pruning pruning;
  std::vector<SurveyedTensor> tensors;  // Those outside layers first, then by layer and name.
};

absl::StatusOr<Survey> SurveyModel(const Metadata& metadata, std::span<const TensorInfo> tensors,
                                   std::span<const LayerRange> pruned_layers);

}  // namespace assay
