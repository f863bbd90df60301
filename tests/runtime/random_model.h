#pragma once

#include <map>
#include <string>
#include <vector>

#include "gguf/model_source.h"

namespace assay {

// A small transformer with random weights, norms and biases, open to tampering before it is saved.
struct RandomModel {
  static constexpr int kVocabulary = 301;
  static constexpr int kContext = 4096;
  static constexpr int kLayers = 2;

  struct Tensor {
    TensorInfo info;
    std::vector<std::byte> bytes;
  };

  // Each matrix takes a random type among those that fit its rows.
  RandomModel(const std::string& architecture, int width, uint64_t seed);

  void SetF32(const std::string& name, std::vector<int64_t> shape,
              const std::vector<float>& values);
  absl::Status Save(const std::string& path) const;

  Metadata metadata;
  std::map<std::string, Tensor> tensors;
};

}  // namespace assay
