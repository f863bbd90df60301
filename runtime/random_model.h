#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "gguf/model_source.h"

namespace assay {

struct RandomSizes {
  int width = 256;
  int hidden = 256;
  int vocabulary = 301;
  int context = 4096;
  std::optional<TensorType> type;  // Of the matrices, in place of random ones.

  // Of the kinds that have experts.
  int experts = 8;
  int slots = 3;
  std::optional<TensorType> routed_type;

  // Of deepseek4 and gemma4.
  int window = 24;
  int head_size = 64;
  int top_k = 8;
  int long_ratio = 12;
  int layer_width = 32;
};

// A small model with random weights, norms and biases, open to tampering before it is saved.
class RandomModel {
 public:
  struct Tensor {
    TensorInfo info;
    std::vector<std::byte> bytes;
  };

  // `kind` is an architecture, or "mixtral". Each matrix takes a random type among those that fit
  // it, 105 and 106 included.
  RandomModel(const std::string& kind, const RandomSizes& sizes, uint64_t seed);

  // Takes a key without the architecture's name.
  void Set(const std::string& key, const Value& value);
  void SetF32(const std::string& name, std::vector<int64_t> shape,
              const std::vector<float>& values);
  absl::Status Save(const std::string& path) const;

  Metadata metadata;
  std::map<std::string, Tensor> tensors;

 private:
  void SetSizes(const std::map<std::string, int>& sizes);
  TensorType RandomType(TensorInfo tensor);

  // These take a name without ".weight".
  void AddMatrix(const std::string& stem, std::vector<int64_t> shape,
                 std::optional<TensorType> type = std::nullopt);
  void AddFloats(const std::string& stem, std::vector<int64_t> shape, float deviation = 1);
  void AddGated(const std::string& block, const std::string& suffix, int hidden);
  void AddExperts(const std::string& block);

  void MakeTransformer(const std::string& kind);
  void MakeDeepSeek4();
  void MakeGemma4();

  std::string architecture_;
  RandomSizes sizes_;
  Random random_;
};

}  // namespace assay
