#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "convert/checkpoint.h"
#include "tests/support/files.h"

namespace assay {

struct TestTensor {
  std::vector<int64_t> shape;  // As PyTorch has it.
  std::string dtype = "F32";
  std::string bytes;  // Empty for random ones.
};
using TestTensors = std::map<std::string, TestTensor>;

// A header of any text, with its length before it.
std::string SafetensorsBytes(const std::string& header, const std::string& data);
std::string SafetensorsBytes(const TestTensors& tensors);

// A llama of one layer, with 300 tokens and a width of 8. Members in `more` replace its own.
std::string LlamaConfig(const std::string& more = "");
TestTensors LlamaTensors();

// A folder that starts with that llama, and no tokenizer.
class TestCheckpoint : public TempDir {
 public:
  TestCheckpoint();

  void SetTensors(const TestTensors& tensors) const;
  absl::StatusOr<std::unique_ptr<Checkpoint>> Open() const;
};

}  // namespace assay
