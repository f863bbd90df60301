#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "convert/architectures/blueprint.h"
#include "convert/safetensors.h"
#include "gguf/model_source.h"

namespace assay {

// llama.cpp computes with these tensors only in F32.
bool NeedsF32(const TensorInfo& tensor);

// A stored tensor, read as GGUF lays it out.
class Weight {
 public:
  // Fails if the tensor's type or shape does not fit the rule.
  static absl::StatusOr<Weight> Create(const TensorRule& rule, StoredTensor stored);

  const TensorInfo& info() const { return info_; }

  // The rows must exist. Thread-safe.
  absl::Status ReadRows(int64_t first_row, std::span<std::byte> out) const;

 private:
  Weight() = default;

  // These give the stored type. A line is a matrix's row or a vector's element.
  absl::Status ReadLines(int64_t first, std::span<std::byte> out) const;
  absl::Status ReadInterleaved(int64_t first, std::span<std::byte> out) const;
  void ReadTransposed(int64_t first, std::span<std::byte> out) const;

  TensorInfo info_;
  StoredTensor stored_;
  TensorType stored_type_ = TensorType::kF32;
  Layout layout_;
  int64_t line_bytes_ = 0;
  std::unique_ptr<std::atomic<int64_t>> rows_transposed_ = std::make_unique<std::atomic<int64_t>>();
};

}  // namespace assay
