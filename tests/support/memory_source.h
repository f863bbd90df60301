#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gguf/model_source.h"

namespace assay {

// A model that a test builds in memory.
class MemorySource final : public ModelSource {
 public:
  Metadata& mutable_metadata() { return metadata_; }
  void Add(TensorInfo tensor, std::span<const std::byte> bytes);
  void AddF32(const std::string& name, std::vector<int64_t> shape, std::span<const float> values);

  const Metadata& metadata() const override { return metadata_; }
  std::span<const TensorInfo> tensors() const override { return tensors_; }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t tensor, int64_t first_row, std::span<std::byte> out) const override;

 private:
  Metadata metadata_;
  std::vector<TensorInfo> tensors_;
  std::vector<std::vector<std::byte>> bytes_;
};

// Fails the test if the tensor cannot be read.
std::vector<std::byte> ReadTensor(const ModelSource& source, size_t tensor);

// Copies the source to a GGUF file, replacing any that is there.
absl::Status WriteGguf(const ModelSource& source, const std::string& path);

}  // namespace assay
