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

// Encodes and decodes. An error fails the test.
std::vector<float> RoundTrip(std::span<const float> weights, const Encoding& encoding);

// The root of the squared error over the squared weights. Importances repeat, row after row.
double RelativeError(std::span<const float> weights, std::span<const float> decoded,
                     std::span<const float> importances = {});

// That of a round trip.
double ErrorOf(std::span<const float> weights, const Encoding& encoding);

std::vector<TensorType> QuantizedTypes();     // ggml's.
std::vector<TensorType> AllQuantizedTypes();  // And lucebox's.

float LargestWeight(TensorType type);
bool HasGrid(TensorType type);

// The 512 x 4096 weights of deviation 0.02 on which lucebox's encoder was measured: Gaussian, or
// Student-t with five degrees of freedom.
std::vector<float> LuceboxExpert(bool heavy_tails);

// Rows of 256 that are zero, constant, one-signed, sparse and so on, with peaks of 2^exponent.
std::vector<float> AwkwardRows(int exponent);

}  // namespace assay
