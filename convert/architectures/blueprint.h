// What a config says that its GGUF model will hold, before any weight is looked at.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "convert/architectures/config.h"
#include "convert/json_tree.h"
#include "gguf/metadata.h"

namespace assay {

// How a checkpoint's tensor differs from GGUF's.
struct Layout {
  bool transposed = false;
  // If not zero, heads of this many rows have their two halves interleaved. Transformers rotates
  // row i with row i + size / 2, where GGUF's llama rotates neighbours.
  int64_t rotary_head_size = 0;
};

struct TensorRule {
  std::string name;
  std::string stored_name;     // Without the blueprint's prefix.
  std::vector<int64_t> shape;  // GGUF's: the row length comes first.
  Layout layout;
};

struct Blueprint {
  static constexpr uint32_t kMaxLayers = 512;  // llama.cpp's limit.
  static constexpr char kEmbedding[] = "token_embd.weight";
  static constexpr char kOutput[] = "output.weight";

  explicit Blueprint(std::string name);

  // Sets ARCHITECTURE.key.
  void Set(const std::string& key, Value value);

  // These take names without ".weight" or ".bias".
  void AddWeight(const std::string& name, const std::string& stored_name,
                 std::vector<int64_t> shape, Layout layout = {});
  void AddBias(const std::string& name, const std::string& stored_name, int64_t size,
               Layout layout = {});
  void AddLinear(const std::string& name, const std::string& stored_name, int64_t inputs,
                 int64_t outputs, bool bias, Layout layout = {});

  // Reads the vocabulary's size, and adds the token embedding and the output matrix.
  void AddEmbeddings(const Config& config, const std::string& stored_name, int64_t width,
                     bool tied_by_default);

  std::string architecture;
  Metadata metadata;
  uint32_t vocabulary_size = 0;
  bool tied = false;  // The embedding may serve as the output matrix.

  std::vector<TensorRule> tensors;
  std::vector<std::pair<std::string, std::vector<float>>> computed;
  std::string prefix;                // Stored names may start with it.
  std::vector<std::string> buffers;  // The endings of stored names that are no weights.
};

// Refuses a config that a GGUF file could not honour.
absl::StatusOr<Blueprint> ReadBlueprint(const JsonTree& config);

// One for each `model_type`.
Blueprint DescribeGpt2(const Config& config);
Blueprint DescribeLlama(const Config& config);
Blueprint DescribeMistral(const Config& config);
Blueprint DescribeQwen2(const Config& config);
Blueprint DescribeQwen3(const Config& config);

}  // namespace assay
