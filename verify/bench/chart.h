#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "verify/bench/bench.h"

namespace assay {

struct ChartLabels {
  std::string model;
  std::string device;
  bool log_depths = false;
};

// An SVG that needs no other file: prefill and decode against depth, side by side. `rows` has at
// least one.
std::string BenchChart(std::span<const BenchRow> rows, const ChartLabels& labels);

}  // namespace assay
