// The facts about a model that presets and recipes choose types by.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "gguf/roles.h"

namespace assay {

struct ModelTraits {
  std::string architecture;
  int64_t layers = 0;
  int64_t experts = 0;
  int64_t heads_per_key = 1;  // Query heads that share one key and value head.
};

struct SurveyedTensor {
  size_t source = 0;  // Its index in the source's tensors().
  Roles roles = 0;
  std::optional<int> layer;
  // Its place in the model's depth. That is its layer among all layers, except that values count
  // among themselves, because some layers have none.
  int64_t depth = 0;
  int64_t depths = 0;
};

struct Survey {
  ModelTraits model;
  std::vector<SurveyedTensor> tensors;  // Those outside layers first, then by layer and name.
};

absl::StatusOr<Survey> SurveyModel(const ModelSource& source);

}  // namespace assay
