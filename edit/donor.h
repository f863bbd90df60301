// Whether one model's tensors can stand in for another's.
#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"
#include "gguf/reader.h"

namespace assay {

// Both need the same architecture, main sizes and vocabulary, and each of `tensors` in the same
// shape. The error lists all that differs.
absl::Status CheckDonorFits(const GgufReader& base, const GgufReader& donor,
                            const std::set<std::string>& tensors);

// Quantizing leaves norms as they are, so two quants of one model agree in them. A fine-tune does
// not, nor does a quant that folded scales into its norms.
absl::Status CheckSameModel(const GgufReader& base, const GgufReader& donor);

}  // namespace assay
