// Fits the two codebooks of one matrix of type 105 or 106.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gguf/mix_codebooks.h"
#include "kernels/device.h"
#include "kernels/encode/effort.h"
#include "kernels/encode/search.h"

namespace assay {

// The codebooks take their shape from a sample of the blocks, and their magnitude from the largest
// weight of all, so that scale bytes have their whole range below it.
class MixFitter {
 public:
  // The matrix has at least one block.
  MixFitter(TensorType target, Effort effort, int64_t columns, int64_t rows);

  // Takes the next rows, as F32, F16 or BF16. How they are cut does not change the result.
  void Observe(TensorType type, std::span<const std::byte> rows);

  // After the last row. Levels are finite and strictly ascending even if some weight is bad, which
  // the encoder then reports. `importances` are as in a Slab. The sample is too small to be worth
  // a trip to a GPU, so the host fits it.
  MixCodebooks Fit(std::span<const float> importances, const Device& device) const;

 private:
  TensorType target_;
  Effort effort_;
  int64_t columns_;
  std::vector<int64_t> places_;  // Of the first weight of each block of the sample, ascending.

  std::vector<float> sample_;
  int64_t observed_ = 0;
  uint32_t peak_bits_ = 0;
};

// For an encoder. The codebooks are a MixFitter's.
MixValues MixValuesOf(const MixCodebooks& codebooks);

}  // namespace assay
