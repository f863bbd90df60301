#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/output_file.h"
#include "gguf/model_source.h"

namespace assay {

// The size of the file that GgufWriter would make, or the reason why it would refuse.
absl::StatusOr<int64_t> GgufFileSize(const Metadata& metadata, std::span<const TensorInfo> tensors);

// Writes a version 3 file whose header is fixed up front, so rows can arrive in any order.
// Nothing bears the file's name until Finish() succeeds.
class GgufWriter {
 public:
  // Tensors are stored in the order given, aligned as `general.alignment` says.
  static absl::StatusOr<std::unique_ptr<GgufWriter>> Create(const std::string& path,
                                                            const Metadata& metadata,
                                                            std::span<const TensorInfo> tensors,
                                                            const OutputOptions& options = {});

  // `rows` is a whole number of rows of tensors[tensor]. Thread-safe.
  absl::Status WriteRows(size_t tensor, int64_t first_row, std::span<const std::byte> rows);

  // Publishes the file if every row was written exactly once.
  absl::Status Finish();

 private:
  struct Slot {
    TensorInfo tensor;
    int64_t offset = 0;
    std::vector<std::pair<int64_t, int64_t>> written;  // First rows and their counts.
  };

  explicit GgufWriter(OutputFile file) : file_(std::move(file)) {}

  OutputFile file_;
  std::vector<Slot> slots_;
  std::mutex written_mutex_;
};

}  // namespace assay
