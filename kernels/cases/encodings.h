// Whole matrices through an encoder, and weights that are hard on one. See op_cases.h.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/encode/encoder.h"

namespace assay {

using Bytes = std::vector<std::byte>;

inline constexpr Effort kEfforts[] = {Effort::kFast, Effort::kBalanced, Effort::kThorough};

struct Encoding {
  TensorType target = TensorType::kF32;
  Effort effort = Effort::kFast;
  TensorType source = TensorType::kF32;  // The weights are rounded to this first.
  int64_t columns = 256;
  std::vector<float> importances;
  Device device;
};

// Rounds to a float type.
void StoreWeights(std::span<const float> weights, TensorType type, std::byte* out);

// These two take all the weights as one matrix. A type without codebooks gets blank ones.
MixCodebooks FitCodebooks(std::span<const float> weights, const Encoding& encoding);
absl::StatusOr<Bytes> EncodeWeights(std::span<const float> weights, const Encoding& encoding);

// Rows of 256 that are zero, constant, one-signed, sparse and so on, with peaks of 2^exponent.
std::vector<float> AwkwardRows(int exponent);

}  // namespace assay
