#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/mapped_file.h"
#include "gguf/model_source.h"
#include "gguf/split.h"

namespace assay {

// A GGUF file or split set, validated once and mapped into memory. All methods are thread-safe.
class GgufReader final : public ModelSource {
 public:
  struct Part {
    MappedFile file;
    uint32_t version = 0;
    bool big_endian = false;
    int64_t alignment = 0;
    int64_t data_offset = 0;  // Where the padded header ends.
  };

  struct Location {
    size_t part = 0;
    int64_t offset = 0;  // From the start of that file.
  };

  // Any part of a split set opens the whole set, whose metadata then has no `split.*` keys.
  static absl::StatusOr<std::unique_ptr<GgufReader>> Open(const std::string& path);

  // Opens that file alone, with its keys as they are, even if it is a part of a set.
  static absl::StatusOr<std::unique_ptr<GgufReader>> OpenPart(const std::string& path);

  const Metadata& metadata() const override { return metadata_; }
  std::span<const TensorInfo> tensors() const override { return tensors_; }
  std::vector<std::string> files() const override;
  absl::Status ReadRows(size_t tensor, int64_t first_row, std::span<std::byte> out) const override;

  // An index into tensors().
  std::optional<size_t> FindTensor(absl::string_view name) const;

  // A whole tensor, little-endian, for as long as the reader lives. These are the mapped bytes
  // themselves unless the file is big-endian. An unknown type is an error.
  absl::StatusOr<std::span<const std::byte>> TensorBytes(size_t tensor) const;

  std::span<const Part> parts() const { return parts_; }
  const Location& location(size_t tensor) const { return locations_[tensor]; }

 private:
  GgufReader() = default;

  absl::Status AddSet(const std::string& path, const SplitInfo& split);

  // These add a file's tensors and return its metadata.
  absl::StatusOr<Metadata> AddPart(const std::string& path);
  absl::StatusOr<Metadata> AddFile(MappedFile file);

  std::vector<Part> parts_;
  Metadata metadata_;
  std::vector<TensorInfo> tensors_;
  std::vector<Location> locations_;
  absl::flat_hash_map<std::string, size_t> tensor_by_name_;

  mutable std::mutex swapped_mutex_;
  mutable std::map<size_t, std::vector<std::byte>> swapped_;  // Copies of big-endian tensors.
};

}  // namespace assay
