// Constants of the container, and our limits on it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/metadata.h"

namespace assay {

static_assert(std::endian::native == std::endian::little, "Assay needs a little-endian host");

inline constexpr absl::string_view kGgufMagic = "GGUF";
inline constexpr uint32_t kGgufVersion = 3;

// Far above what real models need, and low enough that a damaged count is refused at once.
inline constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 30;
inline constexpr uint64_t kMaxKeys = 1 << 20;
inline constexpr uint64_t kMaxTensors = 1 << 22;
inline constexpr uint64_t kMaxNestedArrays = 1 << 22;
inline constexpr int kMaxArrayDepth = 32;
inline constexpr size_t kMaxDimensions = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 48;
inline constexpr int64_t kMaxFileBytes = int64_t{1} << 56;

// What the offsets of tensor data are multiples of: `general.alignment`, or the default.
absl::StatusOr<int64_t> DataAlignment(const Metadata& metadata);

constexpr int64_t AlignUp(int64_t offset, int64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace assay
