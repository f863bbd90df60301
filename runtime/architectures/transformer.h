// The pre-norm transformer, of which several GGUF architectures are variants.
#pragma once

#include <memory>

#include "runtime/model.h"

namespace assay {

enum class Positions { kLearned, kRopeAdjacent, kRopeHalves };

// Biases and a separate output matrix are used wherever the file has them.
struct TransformerTraits {
  Positions positions;
  bool layer_norm = false;
  bool head_norms = false;
  bool fused_qkv = false;
  bool gated = true;
  bool experts = false;  // The metadata may give it some.
  Activation activation = Activation::kSilu;
};

absl::StatusOr<std::unique_ptr<Model>> LoadTransformer(const TransformerTraits& traits,
                                                       const ModelFile& file, Backend& backend,
                                                       const ModelOptions& options);

}  // namespace assay
