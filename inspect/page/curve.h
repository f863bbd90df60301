#pragma once

#include <optional>
#include <string>

#include "gguf/index.h"

namespace assay {

struct CurveFigure {
  std::string heading;
  std::string html;
};

// The loss that gguf-quantize predicted for each size, if it chose this model's types. Keys that
// are malformed give a sentence in place of the chart.
std::optional<CurveFigure> SizeCurve(const GgufIndex& model);

}  // namespace assay
