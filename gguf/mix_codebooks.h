// What decodes one expert of a type 105 or 106 tensor. Standard headers only: CUDA code includes
// this.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"

namespace assay {

constexpr bool IsMix(TensorType type) {
  return type == TensorType::kQ3_1_MIX || type == TensorType::kQ2_1_MIX;
}

struct MixCodebooks {
  enum class Mode : uint8_t { kFixed = 0, kAdaptive = 1 };

  Mode mode = Mode::kAdaptive;
  uint16_t levels[2][8] = {};  // bfloat16, by selector and code. Type 106 has four codes.

  bool operator==(const MixCodebooks&) const = default;
};

}  // namespace assay
