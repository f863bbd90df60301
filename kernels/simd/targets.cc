#include "kernels/simd/targets.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "hwy/highway.h"

namespace assay {

const char* SimdTargetName() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets()[0]); }

absl::Status ChooseSimdTarget(absl::string_view name) {
  if (name.empty()) return absl::OkStatus();
  std::string names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (absl::EqualsIgnoreCase(name, hwy::TargetName(target))) {
      hwy::SetSupportedTargetsForTest(target);
      return absl::OkStatus();
    }
    absl::StrAppend(&names, names.empty() ? "" : ", ", hwy::TargetName(target));
  }
  return Unavailable("there is no instruction set '%s' here, only %s", name, names);
}

}  // namespace assay
