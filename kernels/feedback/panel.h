// Rounding with error feedback, within a panel of columns. The error of a row is |U (q - target)|^2
// for an upper triangular U, so columns are rounded from the last to the first, and each moves the
// targets of those before it. docs/calibration.md has the whole method.
#pragma once

#include "kernels/feedback/row_tile.h"

namespace assay {

inline constexpr int kPanelColumns = 256;

// What a panel's columns have to do with one another.
struct PanelMetric {
  // [i][j]: how far target j follows when column i is rounded away from its own. Zero unless j < i.
  float feedback[kPanelColumns][kPanelColumns];
  // The cost of that distance, squared, in any unit.
  float importances[kPanelColumns];
  // The same, if nothing within the panel makes up for it.
  float own_squares[kPanelColumns];
  // The second moments themselves.
  float moments[kPanelColumns][kPanelColumns];
};

// The panel is columns `first` onwards of the tile.
struct Panel {
  const GroupFormat& format;
  const PanelMetric& metric;
  RowTile& tile;
  int first;
  int width;  // Whole blocks.
};

// Each gives the same results on any machine.
struct PanelKernels {
  // Takes the targets, and leaves the rounded weights in their place.
  void (*round)(const Panel& panel, Across* weights);

  // Improves each block's units, with its codes and values fixed. Takes half the downhill slope
  // of the error in each weight, and leaves the change of each weight in its place.
  void (*refit)(const Panel& panel, Across* slopes);
};

PanelKernels ScalarPanelKernels();
PanelKernels SimdPanelKernels();

}  // namespace assay
