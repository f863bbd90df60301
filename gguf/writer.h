#pragma once

#include <atomic>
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
  // of a set are added here, and so are the tables of the tensors' codebooks. With `keep_as`, each
  // file is kept under that name and its number, and has no header until it is whole.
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

  // With `keep_as`: reads what an earlier writer left in the place of a tensor's bytes, and counts
  // such bytes as written. They are thread-safe.
  absl::Status ReadLeftover(size_t tensor, int64_t first, std::span<std::byte> out) const;
  absl::Status KeepLeftover(size_t tensor, int64_t first, int64_t size);

  // Replaces the metadata with other that takes the same room, such as with hashes of the tensors.
  absl::Status Amend(const Metadata& metadata);

  // Replaces a tensor's codebooks with as many others, for those that are fitted while it is
  // written. Calls for different tensors may run at once, and beside writes.
  absl::Status SetCodebooks(size_t tensor, std::vector<MixCodebooks> codebooks);

  // Publishes all files together, if every byte was written exactly once.
  absl::Status Finish();

 private:
  struct Slot {
    TensorInfo tensor;
    size_t file = 0;
    FileLayout::Extent extent;
    std::vector<std::pair<int64_t, int64_t>> written;  // Sorted first bytes, and their counts.
  };

  GgufWriter() = default;

  absl::Status CheckRoom() const;
  static absl::Status CheckInside(const Slot& slot, int64_t first, int64_t size);
  absl::Status Record(Slot& slot, int64_t first, int64_t size, const absl::Status& outcome);
  static absl::Status CheckWrittenOnce(const Slot& slot);
  absl::Status ClearPadding(size_t file);

  std::vector<OutputFile> files_;
  std::vector<Slot> slots_;
  std::vector<MappedFile> leftovers_;  // With `keep_as`, the same files again.
  std::vector<FileLayout> layouts_;
  Metadata metadata_;
  Storage storage_;
  std::atomic<bool> codebooks_changed_ = false;
  std::mutex written_mutex_;
};

}  // namespace assay
