// What each byte of a file is for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gguf/index.h"
#include "inspect/table.h"

namespace assay {

struct Region {
  enum class Kind { kPreamble, kMetadata, kTensorList, kTensor };

  Kind kind;
  size_t part = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
  size_t tensor = 0;    // For kTensor.
  int64_t padding = 0;  // After it, up to the alignment.
  int64_t unused = 0;   // After the padding, up to the next region or the file's end.

  int64_t end() const { return offset + bytes; }
};

// In file order, and covering every byte. A tensor without weights has no region.
std::vector<Region> Regions(const GgufIndex& model);

std::vector<Table> LayoutReport(const GgufIndex& model);

}  // namespace assay
