// Decides which devices hold which of a model's routed experts. The choice never changes a result.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/experts/store.h"
#include "runtime/model.h"

namespace assay {

// What a device keeps free besides: for its kernels' code and the rounding of allocations.
inline constexpr size_t kSpareBytes = size_t{512} << 20;

// For a model that was loaded with `place_experts_later`. Each owner has a back end of its own, of
// which one may be the model's. Those without a range share the memory that is left after a
// context of `limits`, and are left out if they get nothing. If owners share experts and have no
// rates, these are measured.
absl::Status PlaceExperts(Model& model, std::vector<ExpertOwner> owners,
                          const ContextLimits& limits);

}  // namespace assay
