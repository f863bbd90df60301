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
#include "base/mapped_file.h"
#include "base/output_file.h"
#include "gguf/file_layout.h"
#include "gguf/model_source.h"

namespace assay {

// The size of all that GgufWriter would make, or the reason why it would refuse.
absl::StatusOr<int64_t> GgufFileSize(const Metadata& metadata, std::span<const TensorInfo> tensors,
                                     const Storage& storage = {});

// The files that GgufWriter makes for `path`: that itself, or the parts named after it.
std::vector<std::string> GgufFilePaths(const std::string& path, const Storage& storage);

// Writes a version 3 file or split set whose headers are fixed up front, so rows can arrive in any
// order. Nothing bears a file's name until Finish() succeeds.
class GgufWriter {
 public:
  // Tensors are stored in the order given, aligned as `general.alignment` says. The `split.*` keys
  // of a set are added here.
  static absl::StatusOr<std::unique_ptr<GgufWriter>> Create(const std::string& path,
                                                            const Metadata& metadata,
                                                            std::span<const TensorInfo> tensors,
                                                            const OutputOptions& options = {},
                                                            const Storage& storage = {});

  // `rows` is a whole number of little-endian rows of tensors[tensor]. Thread-safe.
  absl::Status WriteRows(size_t tensor, int64_t first_row, std::span<const std::byte> rows);

  // These take bytes as they are to be stored, for byte `first` of the tensor onwards. They are
  // thread-safe.
  absl::Status WriteBytes(size_t tensor, int64_t first, std::span<const std::byte> bytes);
  absl::Status CopyBytes(size_t tensor, int64_t first, const MappedFile& from, int64_t offset,
                         int64_t size);

  // Publishes all files together, if every byte was written exactly once.
  absl::Status Finish();

 private:
  struct Slot {
    TensorInfo tensor;
    size_t file = 0;
    FileLayout::Extent extent;
    std::vector<std::pair<int64_t, int64_t>> written;  // First bytes and their counts.
  };

  GgufWriter() = default;

  absl::Status CheckRoom(std::span<const FileLayout> layouts) const;
  static absl::Status CheckInside(const Slot& slot, int64_t first, int64_t size);
  absl::Status Record(Slot& slot, int64_t first, int64_t size, const absl::Status& outcome);
  static absl::Status CheckWrittenOnce(Slot& slot);

  std::vector<OutputFile> files_;
  std::vector<Slot> slots_;
  bool big_endian_ = false;
  std::mutex written_mutex_;
};

}  // namespace assay
