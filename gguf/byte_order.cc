#include "gguf/byte_order.h"

#include <algorithm>
#include <optional>

#include "base/status.h"

namespace assay {
namespace {

// The numbers wider than a byte, which lie side by side in a block.
struct WideFields {
  int offset;
  int width;
  int count;
};

std::optional<WideFields> WideFieldsOf(const TypeInfo& info) {
  if (info.block_size == 1) return WideFields{0, info.block_bytes, 1};
  switch (info.type) {
    using enum TensorType;
    case kQ4_0:
    case kQ8_0:
    case kIQ4_NL:
      return WideFields{0, 2, 1};
    case kQ4_1:
    case kQ4_K:
    case kQ5_K:
      return WideFields{0, 2, 2};
    case kQ2_K:
      return WideFields{info.block_bytes - 4, 2, 2};
    case kQ3_K:
    case kQ6_K:
      return WideFields{info.block_bytes - 2, 2, 1};
    case kMXFP4:
      return WideFields{0, 1, 0};
    default:
      return std::nullopt;
  }
}

}  // namespace

absl::Status SwapByteOrder(const TensorInfo& tensor, std::span<std::byte> blocks) {
  const TypeInfo* info = FindType(tensor.type);
  const std::optional<WideFields> fields = info == nullptr ? std::nullopt : WideFieldsOf(*info);
  if (!fields) {
    return InvalidInput("tensor %s is %s, for which we know no big-endian layout", tensor.name,
                        TypeName(tensor.type));
  }
  for (size_t block = 0; block < blocks.size(); block += info->block_bytes) {
    std::byte* field = &blocks[block + fields->offset];
    for (int i = 0; i < fields->count; ++i, field += fields->width) {
      std::reverse(field, field + fields->width);
    }
  }
  return absl::OkStatus();
}

}  // namespace assay
