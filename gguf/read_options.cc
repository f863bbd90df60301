#include "gguf/read_options.h"

#include "absl/strings/match.h"
#include "base/status.h"

namespace assay {

absl::StatusOr<TensorType> ParseReading(absl::string_view name) {
  if (absl::EqualsIgnoreCase(name, "signed")) return TensorType::kQ2_0_ROCM;
  if (absl::EqualsIgnoreCase(name, "plain")) return TensorType::kQ2_0_ROCM_PLAIN;
  if (absl::EqualsIgnoreCase(name, "affine")) return TensorType::kQ2_0_ROCM_AFFINE;
  return InvalidInput("type 107 has no reading '%s': use signed, plain or affine", name);
}

}  // namespace assay
