#pragma once

#include <span>
#include <vector>

#include "kernels/cases/encodings.h"

namespace assay {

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

}  // namespace assay
