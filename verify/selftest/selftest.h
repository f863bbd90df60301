// Tests a build and a device without a model, against stored hashes of the scalar definition.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "kernels/backend.h"
#include "kernels/device.h"

namespace assay::selftest {

struct GroupResult {
  std::string name;  // Such as "Project/Q4_K".
  int cases = 0;
  uint64_t hash = 0;
  std::string problem;  // Empty if it passed.
};

// Runs the groups whose names start with `prefix` in any letter case, of which there must be one.
// `backend` is that of `device`. A group that fails is run again on the scalar back end, to name
// the case. An error means that the test could not be made.
absl::StatusOr<std::vector<GroupResult>> RunGroups(const Device& device, Backend& backend,
                                                   ThreadPool& pool, absl::string_view prefix = "");

}  // namespace assay::selftest
