#include "quantize/fallback.h"

#include "base/status.h"
#include "gguf/mix_tensors.h"

namespace assay {
namespace {

using enum TensorType;

// For rows that 256, or the 128 of type 106, does not divide.
TensorType SmallBlockFallback(TensorType type) {
  switch (type) {
    case kQ2_K:
    case kQ3_K:
    case kQ2_1_MIX:
      return kQ4_0;
    case kQ4_K:
      return kQ5_0;
    case kQ5_K:
      return kQ5_1;
    case kQ6_K:
      return kQ8_0;
    default:
      return FindType(type)->block_size == 256 ? kIQ4_NL : type;
  }
}

}  // namespace

bool FitsRows(TensorType type, const TensorInfo& tensor, absl::string_view architecture) {
  if (IsMix(type)) return CheckMixTensor(architecture, {tensor.name, type, tensor.shape}).ok();
  return tensor.columns() % FindType(type)->block_size == 0;
}

absl::StatusOr<TensorType> FitToRows(TensorType wanted, const TensorInfo& tensor,
                                     absl::string_view architecture) {
  if (wanted == tensor.type) return wanted;
  if (IsMix(wanted)) {
    TensorInfo mixed = {tensor.name, wanted, tensor.shape};
    mixed.shape.front() = 256;  // What is still wrong then is not the rows' fault.
    ASSAY_RETURN_IF_ERROR(CheckMixTensor(architecture, mixed));
  }
  if (FitsRows(wanted, tensor, architecture)) return wanted;
  const TensorType small = SmallBlockFallback(wanted);
  if (small != wanted && tensor.columns() % FindType(small)->block_size == 0) return small;
  // Four dimensions are a convolution's kernel: it is small, and its operation may need its type.
  return tensor.shape.size() >= 4 ? tensor.type : kF16;
}

}  // namespace assay
