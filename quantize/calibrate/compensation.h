#pragma once

namespace assay::calibrate {

// Each has all that those before it have.
enum class Compensation {
  kDiagonal,  // Columns count by their inputs' mean square, as with an imatrix.
  kFeedback,  // Each rounding error is made up for by the columns that are still to come.
  kInputs,    // Inputs come from the quantized layers, whose errors are made up for too.
  kFull,      // Scales are then fitted again, to the layer's output.
};

}  // namespace assay::calibrate
