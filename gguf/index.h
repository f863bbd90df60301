// What the headers of a GGUF file or split set say, checked against the files' sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/header_parser.h"
#include "gguf/model_source.h"
#include "gguf/read_options.h"
#include "gguf/split.h"

namespace assay {

enum class SplitParts {
  kAll,  // Any part of a split set opens the whole set, whose metadata has no `split.*` keys.
  kOne,  // That file alone, with its keys as they are.
};

class GgufIndex {
 public:
  struct Part {
    std::string path;
    int64_t size = 0;
    uint32_t version = 0;
    bool big_endian = false;
    int64_t alignment = 0;
    int64_t metadata_end = 0;  // Where the tensor list starts.
    int64_t header_end = 0;
    int64_t data_offset = 0;  // Where the padded header ends.
  };

  struct Location {
    size_t part = 0;
    int64_t offset = 0;  // From the start of that file.
    int64_t bytes = 0;
    // False if the layout is unknown. `bytes` then reaches to the next tensor or the file's end.
    bool exact = true;
  };

  // Gives the header of a file or URL. A missing one is kNotFound.
  using Loader = absl::FunctionRef<absl::StatusOr<Header>(const std::string& path)>;
  // Gives the bytes of a loose table of codebooks, likewise.
  using TableLoader = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& path)>;

  GgufIndex() = default;
  GgufIndex(GgufIndex&&) = default;
  GgufIndex& operator=(GgufIndex&&) = default;

  static absl::StatusOr<GgufIndex> Read(const std::string& path, SplitParts parts, Loader load,
                                        TableLoader load_table, const ReadOptions& options);

  const Metadata& metadata() const { return metadata_; }
  std::span<const TensorInfo> tensors() const { return tensors_; }
  std::span<const Part> parts() const { return parts_; }
  const Location& location(size_t tensor) const { return locations_[tensor]; }

  // Why a tensor of type 105 or 106 lacks its codebooks, as ReadOptions can allow; otherwise OK.
  absl::Status TableFault(size_t tensor) const;
  // The files beside the model that tables were read from.
  std::span<const std::string> loose_tables() const { return loose_tables_; }

  // An index into tensors().
  std::optional<size_t> FindTensor(absl::string_view name) const;

 private:
  absl::Status AddSet(const std::string& path, Header given, const SplitInfo& split, Loader load);
  absl::Status AddPart(const std::string& path, Header header);
  absl::Status IndexNames();
  void HandOutCodebooks(TableLoader load);

  std::vector<Part> parts_;
  Metadata metadata_;
  std::vector<Metadata> later_metadata_;  // Of the parts after the first.
  std::vector<TensorInfo> tensors_;
  std::vector<Location> locations_;
  absl::flat_hash_map<absl::string_view, size_t> tensor_by_name_;  // Views into tensors_.
  std::map<size_t, absl::Status> table_faults_;
  std::vector<std::string> loose_tables_;
};

}  // namespace assay
