#pragma once

#include "runtime/experts/store.h"

namespace assay {

// Times an owner's own experts, in routes per second: for one token, and for as many routes to an
// expert as a full batch brings. Copies count, except for the main owner, which needs none.
absl::StatusOr<Rates> MeasureRates(const ExpertStore& store, const Holding& holding, int batch);

}  // namespace assay
