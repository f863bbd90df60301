// The float types, as blocks of one weight.
#pragma once

#include <cstdint>

#include "gguf/tensor_type.h"
#include "kernels/blocks/form.h"

namespace assay {

struct BlockF32 {
  static constexpr TensorType kType = TensorType::kF32;
  static constexpr Form kForm = {.family = Family::kFloat};

  float value;

  ASSAY_PORTABLE float Value() const { return value; }
  ASSAY_PORTABLE void Pack(float weight) { value = weight; }
};

struct BlockF16 {
  static constexpr TensorType kType = TensorType::kF16;
  static constexpr Form kForm = {.family = Family::kFloat};

  uint16_t bits;

  ASSAY_PORTABLE float Value() const { return HalfToFloat(bits); }
  ASSAY_PORTABLE void Pack(float weight) { bits = FloatToHalf(weight); }
};

struct BlockBF16 {
  static constexpr TensorType kType = TensorType::kBF16;
  static constexpr Form kForm = {.family = Family::kFloat};

  uint16_t bits;

  ASSAY_PORTABLE float Value() const { return BrainToFloat(bits); }
  ASSAY_PORTABLE void Pack(float weight) { bits = FloatToBrain(weight); }
};

}  // namespace assay
