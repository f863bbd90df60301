#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mapped_file.h"
#include "convert/checkpoint_files.h"
#include "gguf/tensor_type.h"

namespace assay {

// Its bytes lie within its file. Whether they fit its type and shape is for CheckSize().
struct StoredTensor {
  std::shared_ptr<const MappedFile> file;
  int64_t offset = 0;
  int64_t bytes = 0;
  std::string dtype;
  std::vector<int64_t> shape;  // As PyTorch has it: the row length comes last.

  // Zero for a type that no model of ours has.
  int64_t element_bytes() const;
  absl::Status CheckSize() const;

  // F32, F16 or BF16.
  absl::StatusOr<TensorType> FloatType() const;

  absl::Status Read(int64_t first_byte, std::span<std::byte> out) const {
    return file->ReadAt(offset + first_byte, out);
  }
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Reads the headers of model.safetensors, or of all the shards that its index names.
absl::StatusOr<StoredTensors> OpenSafetensors(CheckpointFiles& files);

}  // namespace assay
