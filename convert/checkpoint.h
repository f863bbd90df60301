#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "convert/architectures/blueprint.h"
#include "convert/checkpoint_files.h"
#include "convert/weight.h"
#include "gguf/model_source.h"

namespace assay {

// A Hugging Face checkpoint, seen as the GGUF model that it converts to.
class Checkpoint final : public ModelSource {
 public:
  // Checks the config and the tokenizer before it asks for weights, which may be a long download.
  static absl::StatusOr<std::unique_ptr<Checkpoint>> Open(CheckpointFiles& files);

  const Metadata& metadata() const override { return blueprint_.metadata; }
  std::span<const TensorInfo> tensors() const override { return tensors_; }
  std::vector<std::string> files() const override { return files_; }
  absl::Status ReadRows(size_t tensor, int64_t first_row, std::span<std::byte> out) const override;

  // What the user should hear of.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  explicit Checkpoint(Blueprint blueprint) : blueprint_(std::move(blueprint)) {}

  Blueprint blueprint_;
  std::vector<Weight> weights_;
  std::vector<TensorInfo> tensors_;  // The weights, and then the blueprint's computed tensors.
  std::vector<std::string> files_;
  std::vector<std::string> notes_;
};

// False for tables of indices, and for the tensors that are always F32.
bool HasChoiceOfType(const TensorInfo& tensor);

// Sets `general.file_type` for matrices of F32, F16, BF16 or MXFP4.
void SetFloatFileType(TensorType type, Metadata& metadata);

}  // namespace assay
