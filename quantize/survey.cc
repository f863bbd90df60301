#include "quantize/survey.h"

#include <algorithm>
#include <tuple>

#include "base/status.h"

namespace assay {
namespace {

// A count may be missing, or be given for each layer.
absl::StatusOr<int64_t> FirstCount(const Metadata& metadata, const std::string& key,
                                   int64_t fallback) {
  const absl::StatusOr<std::vector<int64_t>> by_layer = metadata.GetInts(key);
  if (by_layer.ok()) return by_layer->empty() ? fallback : by_layer->front();
  return metadata.GetInt(key, fallback);
}

absl::StatusOr<ModelTraits> ReadTraits(const Metadata& metadata, int64_t layers_seen) {
  ModelTraits model;
  ASSAY_ASSIGN_OR_RETURN(model.architecture, metadata.GetString("general.architecture", ""));
  const auto count = [&](const char* key, int64_t fallback) {
    return FirstCount(metadata, model.architecture + key, fallback);
  };
  ASSAY_ASSIGN_OR_RETURN(model.layers, count(".block_count", layers_seen));
  if (model.layers < 0 || model.layers > INT32_MAX) {
    return InvalidInput("%s.block_count is %d", model.architecture, model.layers);
  }
  ASSAY_ASSIGN_OR_RETURN(model.experts, count(".expert_count", 0));
  ASSAY_ASSIGN_OR_RETURN(const int64_t heads, count(".attention.head_count", 0));
  ASSAY_ASSIGN_OR_RETURN(const int64_t key_heads, count(".attention.head_count_kv", heads));
  if (key_heads > 0) model.heads_per_key = heads / key_heads;
  return model;
}

}  // namespace

absl::StatusOr<Survey> SurveyModel(const ModelSource& source) {
  const std::span<const TensorInfo> infos = source.tensors();
  const bool tied = std::none_of(infos.begin(), infos.end(), [](const TensorInfo& info) {
    return info.name == "output.weight";
  });
  Survey survey;
  int64_t layers_seen = 0;
  int64_t values = 0;
  for (size_t i = 0; i < infos.size(); ++i) {
    const SurveyedTensor tensor = {i, RolesOf(infos[i], tied), LayerOf(infos[i].name)};
    layers_seen = std::max(layers_seen, int64_t{tensor.layer.value_or(-1)} + 1);
    if ((tensor.roles & role::kAnyValue) != 0) ++values;
    survey.tensors.push_back(tensor);
  }
  ASSAY_ASSIGN_OR_RETURN(survey.model, ReadTraits(source.metadata(), layers_seen));

  std::sort(survey.tensors.begin(), survey.tensors.end(),
            [&](const SurveyedTensor& a, const SurveyedTensor& b) {
              return std::tie(a.layer, infos[a.source].name) <
                     std::tie(b.layer, infos[b.source].name);
            });
  int64_t next_value = 0;
  for (SurveyedTensor& tensor : survey.tensors) {
    const bool is_value = (tensor.roles & role::kAnyValue) != 0;
    tensor.depth = is_value ? next_value++ : tensor.layer.value_or(0);
    tensor.depths = is_value ? values : survey.model.layers;
  }
  return survey;
}

}  // namespace assay
