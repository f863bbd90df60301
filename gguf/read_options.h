#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "gguf/tensor_type.h"

namespace assay {

struct ReadOptions {
  // How to take type 107, of which a file says nothing: "signed", "plain" or "affine". Its tensors
  // get the type that ParseReading() gives.
  std::string reading = "signed";
  // For describing a damaged file. A tensor of type 105 or 106 may then lack its codebooks.
  bool allow_table_faults = false;
};

// A reading of type 107, in any letter case.
absl::StatusOr<TensorType> ParseReading(absl::string_view name);

// The id that a file holds for a type: 107 for each of its readings.
constexpr TensorType StoredType(TensorType type) {
  using enum TensorType;
  return type == kQ2_0_ROCM_PLAIN || type == kQ2_0_ROCM_AFFINE ? kQ2_0_ROCM : type;
}

// Gives a Command of base/cli.h the option that all the tools share.
template <typename Command>
void AddReadingOption(Command& command, ReadOptions* options) {
  command.AddChoice("--type-107", &options->reading, {"signed", "plain", "affine"},
                    "How to read tensors of type 107 (Q2_0_ROCMFP2)");
}

}  // namespace assay
