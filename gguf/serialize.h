#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "gguf/model_source.h"

namespace assay {

// A value as a little-endian file stores it, type id first.
std::string SerializeValue(const Value& value);

// A header without its padding. `offsets` count from the start of the data.
std::string SerializeHeader(const Metadata& metadata, std::span<const TensorInfo> tensors,
                            std::span<const int64_t> offsets, bool big_endian = false);

}  // namespace assay
