// Quantizes a model block by block. Two streams of the same text go through it side by side: one
// through the original, and one through what has been quantized so far.
#pragma once

#include <map>
#include <optional>

#include "quantize/calibrate/compensation.h"
#include "quantize/calibrate/moments.h"
#include "quantize/calibrate/sequences.h"
#include "quantize/calibrate/weights.h"

namespace assay::calibrate {

struct SweepOptions {
  std::map<int, TensorType> types;  // Of the tensors to quantize, all of which the model runs.
  Compensation compensation = Compensation::kFull;
  std::optional<Moments> tied;  // See Sensitivity.
  bool show_progress = false;
};

// What the experts saw of the text.
struct Coverage {
  int64_t matrices = 0;
  int64_t unseen = 0;
  int64_t seldom = 0;  // With fewer samples than columns, but some.
};

using TensorSink = absl::FunctionRef<absl::Status(int tensor, const EncodedTensor& encoded)>;

absl::StatusOr<Coverage> Sweep(const Workplace& place, Sequences& sequences, SweepOptions options,
                               TensorSink sink);

}  // namespace assay::calibrate
