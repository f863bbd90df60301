#pragma once

#include "gguf/model_source.h"

namespace assay {

// The header of DeepSeek V4 Flash as llama.cpp's converter writes it, with all weights zero:
// MXFP4 experts, other matrices in BF16, and `drafts` blocks after the 43 layers.
class FlashModel final : public ModelSource {
 public:
  explicit FlashModel(int drafts = 0);

  Metadata& mutable_metadata() { return metadata_; }

  const Metadata& metadata() const override { return metadata_; }
  std::span<const TensorInfo> tensors() const override { return tensors_; }
  std::vector<std::string> files() const override { return {}; }
  absl::Status ReadRows(size_t tensor, int64_t first_row, std::span<std::byte> out) const override;

 private:
  Metadata metadata_;
  std::vector<TensorInfo> tensors_;
};

}  // namespace assay
