// Where the header and each tensor of a new file or split set will lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gguf/model_source.h"

namespace assay {

// How a model is stored, beyond what its metadata says.
struct Storage {
  // For a split set, how many tensors each part holds, in order. Empty for one plain file.
  std::vector<size_t> part_tensors;
  bool big_endian = false;
  // The sizes of the tensors whose types have no known layout, by their indices.
  std::map<size_t, int64_t> opaque_bytes;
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

// One layout for each file. Fails for whatever our reader would refuse.
absl::StatusOr<std::vector<FileLayout>> LayOutFiles(const Metadata& metadata,
                                                    std::span<const TensorInfo> tensors,
                                                    const Storage& storage);

}  // namespace assay
