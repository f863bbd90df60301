#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "convert/architectures/blueprint.h"
#include "convert/stored_rows.h"
#include "gguf/model_source.h"

namespace assay {

// True for the tensors that llama.cpp computes with only in F32, and for the small matrices that
// steer a model: routers, hyper-connections and position biases.
bool NeedsF32(const TensorInfo& tensor);

// One or more stored tensors, read as GGUF lays them out.
class Weight {
 public:
  // `parts` is one tensor, or one for each expert. In a fused tensor, only the rule's share of each
  // expert's rows is read.
  static absl::StatusOr<Weight> Create(const TensorRule& rule, std::vector<StoredRows> parts,
                                       bool fused = false);

  const TensorInfo& info() const { return info_; }

  // The rows must exist. Thread-safe.
  absl::Status ReadRows(int64_t first_row, std::span<std::byte> out) const;

 private:
  Weight() = default;

  absl::Status ReadExperts(int64_t first, std::span<std::byte> out) const;
  absl::Status ReadInterleaved(int64_t first, std::span<std::byte> out) const;
  void ReadTransposed(int64_t first, std::span<std::byte> out) const;

  TensorInfo info_;
  std::vector<StoredRows> parts_;
  Layout layout_;
  FusedExperts fused_;
  int64_t line_bytes_ = 0;  // Of a matrix's row or a vector's element.
  std::unique_ptr<std::atomic<int64_t>> rows_transposed_ = std::make_unique<std::atomic<int64_t>>();
};

}  // namespace assay
