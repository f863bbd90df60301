#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/model_source.h"

namespace assay {

struct Header {
  uint32_t version = 0;
  bool big_endian = false;
  Metadata metadata;
  std::vector<TensorInfo> tensors;
  std::vector<uint64_t> offsets;  // Of each tensor, from the start of the data; not yet checked.
  int64_t metadata_end = 0;       // Where the tensor list starts.
  int64_t size = 0;               // Without padding.
  int64_t file_size = 0;
};

// Reads the header at the start of `file`, and nothing after it.
absl::StatusOr<Header> ParseHeader(absl::string_view file);

// The same from the first bytes of a longer file. It is kOutOfRange if the header needs more.
absl::StatusOr<Header> ParseHeader(absl::string_view start, int64_t file_size);

}  // namespace assay
