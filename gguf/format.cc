#include "gguf/format.h"

#include "base/status.h"

namespace assay {

absl::StatusOr<int64_t> DataAlignment(const Metadata& metadata) {
  constexpr int64_t kDefault = 32;
  constexpr int64_t kMax = 1 << 30;
  ASSAY_ASSIGN_OR_RETURN(const int64_t alignment, metadata.GetInt("general.alignment", kDefault));
  // The specification asks for a multiple of 8, and llama.cpp for a power of two.
  if (alignment < 8 || alignment > kMax || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    return InvalidInput("general.alignment is %d, but must be a power of two from 8 to 2^30",
                        alignment);
  }
  return alignment;
}

}  // namespace assay
