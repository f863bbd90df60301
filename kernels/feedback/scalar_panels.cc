#include "kernels/feedback/refit-inl.h"
#include "kernels/feedback/round-inl.h"

namespace assay {

PanelKernels ScalarPanelKernels() { return {single_lane::RoundPanel, single_lane::RefitPanel}; }

}  // namespace assay
