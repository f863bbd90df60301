// Where the header and each tensor of a new file or split set will lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"
#include "gguf/split.h"

namespace assay {

// How a model is stored, beyond what its metadata says.
struct Storage {
  // For a split set, how many tensors each part holds, in order. Empty for one plain file.
  std::vector<size_t> part_tensors;
  bool big_endian = false;
  // The sizes of the tensors whose types have no known layout, by their indices.
  std::map<size_t, int64_t> opaque_bytes;
  // Leaves the tables of types 105 and 106 as the metadata has them, for a file that stays with its
  // other parts and loose tables. Otherwise they are made from the tensors' codebooks.
  bool keep_tables = false;
};

struct FileLayout {
  struct Extent {
    int64_t offset = 0;  // From the start of the file.
    int64_t bytes = 0;
  };

  std::string header;  // Without its padding.
  std::vector<Extent> tensors;
  int64_t size = 0;
};

// The keys of one file of a model, with its tables. The first part of a set has all the tables,
// where other programs look for them. A later one has those of its `tensors`, to be read alone.
absl::StatusOr<Metadata> FileMetadata(const Metadata& model, std::span<const TensorInfo> tensors,
                                      const std::optional<SplitInfo>& split);

// One layout for each file. Fails for whatever our reader would refuse.
absl::StatusOr<std::vector<FileLayout>> LayOutFiles(const Metadata& metadata,
                                                    std::span<const TensorInfo> tensors,
                                                    const Storage& storage);

}  // namespace assay
