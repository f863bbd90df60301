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

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/mapped_file.h"
#include "gguf/index.h"
#include "gguf/model_source.h"

namespace assay {

// A GGUF file or split set, validated once and mapped into memory. All methods are thread-safe.
class GgufReader final : public ModelSource {
 public:
  using Part = GgufIndex::Part;
  using Location = GgufIndex::Location;

  // Any part of a split set opens the whole set, whose metadata then has no `split.*` keys.
  // Each tensor of type 105 or 106 has its codebooks, or else this fails.
  static absl::StatusOr<std::unique_ptr<GgufReader>> Open(const std::string& path,
                                                          const ReadOptions& options = {});

  // Opens that file alone, with its keys as they are, even if it is a part of a set.
  static absl::StatusOr<std::unique_ptr<GgufReader>> OpenPart(const std::string& path,
                                                              const ReadOptions& options = {});

  const GgufIndex& index() const { return index_; }
  const Metadata& metadata() const override { return index_.metadata(); }
  std::span<const TensorInfo> tensors() const override { return index_.tensors(); }
  std::vector<std::string> files() const override;
  absl::Status ReadRows(size_t tensor, int64_t first_row, std::span<std::byte> out) const override;

  // An index into tensors().
  std::optional<size_t> FindTensor(absl::string_view name) const { return index_.FindTensor(name); }

  // A whole tensor, little-endian, for as long as the reader lives. These are the mapped bytes
  // themselves unless the file is big-endian. An unknown type is an error.
  absl::StatusOr<std::span<const std::byte>> TensorBytes(size_t tensor) const;

  // Fills `out` from byte `first` of a tensor as it is stored, whatever its type and byte order.
  // It has location(tensor).bytes. Leaves nothing resident but `out`.
  absl::Status ReadStored(size_t tensor, int64_t first, std::span<std::byte> out) const;

  std::span<const Part> parts() const { return index_.parts(); }
  const MappedFile& file(size_t part) const { return files_[part]; }
  const Location& location(size_t tensor) const { return index_.location(tensor); }

 private:
  GgufReader() = default;

  static absl::StatusOr<std::unique_ptr<GgufReader>> Read(const std::string& path, SplitParts parts,
                                                          const ReadOptions& options);

  GgufIndex index_;
  std::vector<MappedFile> files_;

  mutable std::mutex swapped_mutex_;
  mutable std::map<size_t, std::vector<std::byte>> swapped_;  // Copies of big-endian tensors.
};

}  // namespace assay
